package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"cordon/internal/host"
	"cordon/internal/kernel"
	"cordon/internal/policy"
	"cordon/internal/policyfile"
	"cordon/internal/version"
	"cordon/internal/voice"
	"cordon/wrapper"
)

const netdByHand = "sudo " + systemBin + "/" + netdName

// underSystemd is the test that systemd itself gives.
func underSystemd() bool { return host.StampOf("/run/systemd/system") != "" }

func systemdHasUnits() bool {
	return underSystemd() && host.StampOf(filepath.Join(unitDir, netdSocket)) != ""
}

func systemctl(commands ...string) error {
	for _, command := range commands {
		if _, err := output("systemctl", strings.Fields(command)...); err != nil {
			return err
		}
	}
	return nil
}

func profileLoaded() bool {
	loaded, _ := os.ReadFile("/sys/kernel/security/apparmor/profiles") // without AppArmor, none is
	return strings.Contains("\n"+string(loaded), "\n"+appArmorName+" (")
}

// activate has the running system take up the installed files.
func (s System) activate(changed bool) error {
	if runtime.GOOS != "linux" {
		return nil
	}
	if kernel.AppArmorRestricts() && (changed || !profileLoaded()) {
		if _, err := output("apparmor_parser", "--replace", appArmorProfile); err != nil {
			return err
		}
		if !profileLoaded() {
			return errors.New("the kernel does not list the AppArmor profile " + appArmorName)
		}
		s.Tell("loaded the AppArmor profile that lets cordon make its sandbox")
	}
	running, err := wrapper.NetdVersion()
	switch current := running == version.String(); {
	case underSystemd():
		return s.startNetd(changed || !current)
	case errors.Is(err, wrapper.ErrNoNetd):
		s.Tell("there is no systemd here; for the cgroup engine, run this, and have it run at each boot: " + netdByHand)
	case !current:
		s.Tell("the " + netdName + " that is running is not this version; stop it, and run: " + netdByHand)
	}
	return nil
}

// startNetd leaves running launches confined: the next service takes them over.
func (s System) startNetd(afresh bool) error {
	if err := systemctl("daemon-reload", "enable "+netdSocket); err != nil || !afresh {
		return err
	}
	if err := systemctl("stop "+netdService, "restart "+netdSocket); err != nil {
		return err
	}
	running, err := wrapper.NetdVersion()
	switch {
	case voice.Fix(err) != "": // it answered, to say that it cannot work here
		s.Tell(err.Error() + "; launches will use the namespace engine")
	case err != nil:
		return err
	case running != version.String():
		return fmt.Errorf("%s answers as version %s", netdName, running)
	default:
		s.Tell(netdName + " answers, as version " + running)
	}
	return nil
}

// deactivate comes before the files go, since both tools need them.
func (s System) deactivate() (errs []error) {
	if systemdHasUnits() {
		errs = append(errs, systemctl("disable --now "+netdSocket, "stop "+netdService))
	}
	if _, err := wrapper.NetdVersion(); runtime.GOOS == "linux" && !errors.Is(err, wrapper.ErrNoNetd) {
		s.Tell("a " + netdName + " is still running; stop it as it was started")
	}
	if profileLoaded() && host.StampOf(appArmorProfile) != "" {
		_, err := output("apparmor_parser", "--remove", appArmorProfile)
		errs = append(errs, err)
	}
	return errs
}

// checkNetd passes without the service only where nothing is meant to start it.
func checkNetd(wanted string) (string, error) {
	pins, _ := policyfile.Required(policy.Engine) // a broken policy fails the sandbox's check
	required := ""
	if len(pins) > 0 {
		required = pins[0].Name
	}
	if required == "namespace" || required == "" && !kernelUsesNetd() {
		return "not needed: launches here use the namespace engine", nil
	}
	running, err := wrapper.NetdVersion()
	switch {
	case running == wanted:
		return netdName + " answers, as version " + running, nil
	case voice.Fix(err) != "":
		return "", voice.Advise(errors.New(err.Error()), "mend that and restart "+netdName+`, or put engine = "namespace" under [require] in `+policyfile.SystemPath)
	case err == nil:
		err = fmt.Errorf("%s is version %s, not %s", netdName, running, wanted)
	}
	switch {
	case underSystemd():
		return "", withRepair(err)
	case !errors.Is(err, wrapper.ErrNoNetd):
		return "", voice.Advise(err, "stop it, and run: "+netdByHand)
	case required != "":
		return "", voice.Advise(err, netdByHand)
	}
	return "not running, and there is no systemd to start it; for the cgroup engine: " + netdByHand, nil
}
