package main

import (
	"fmt"
	"io"
	"os"

	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/install"
	"cordon/internal/launch"
	"cordon/internal/voice"
)

const unconfinedAdvice = "this client was started around cordon's shim, and is not confined. " +
	"Start it by typing `claude` in a new terminal; `cordon verify` finds what is in the way"

// noticeUnconfined is the hook in the user's own settings, and in the managed ones.
// Inside a launch the guard has the call.
func noticeUnconfined() error {
	if launch.Inside() {
		return nil
	}
	payload, _ := io.ReadAll(io.LimitReader(os.Stdin, 256<<20)) // what is cut short does not parse
	event, err := claude.ParseUnconfined(payload)
	switch {
	case err != nil:
		return block("cordon: " + err.Error())
	case event.Starting:
		warning := "cordon: " + unconfinedAdvice + "."
		for _, err := range lookAfterInstall() {
			if err != nil {
				warning += " Also, " + voice.Printable(err.Error()) + "; fix: " + voice.Printable(voice.Fix(err))
			}
		}
		fmt.Println(claude.Warning(warning))
	case event.Bypass:
		return block("cordon refused this call: permission prompts are off, but " + unconfinedAdvice + ". Tell the user so.")
	}
	return nil
}

// lookAfterInstall puts back the user's hooks, and looks for damage that takes root to repair.
func lookAfterInstall() []error {
	dirs, err := host.FindDirs()
	if err != nil {
		return []error{err}
	}
	in := install.Installer{Dirs: dirs, Shared: install.SystemPresent()}
	if _, err = in.Notice().Register(); !in.Shared {
		return []error{err}
	}
	self, _ := host.Self() // without it, only the version goes unchecked
	return []error{err, install.Damage(dirs, self)}
}
