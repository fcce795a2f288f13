package install

import (
	"errors"
	"fmt"
	"runtime"

	"cordon/internal/claude"
)

// VerifySystem walks the manifest, and gives each thing that is wrong a check of its own.
func VerifySystem(self string) []Check {
	m, err := finishedManifest()
	if err == nil {
		err = m.checkVersion(self)
	}
	if err != nil {
		return []Check{NewCheck("system", "", withRepair(err))}
	}
	var checks []Check
	files, unlocked := 0, 0
	for _, e := range m.Files {
		err := e.check()
		if err == nil {
			err = e.checkAnswer(m.Version)
		}
		if err != nil {
			checks = append(checks, NewCheck("system", "", withRepair(err)))
		}
		if e.Kind != madeFolder {
			files++
		}
		if e.lockable() && !e.Locked {
			unlocked++
		}
	}
	if len(checks) == 0 {
		detail := fmt.Sprintf("version %s; all %d parts match the manifest", m.Version, files)
		if unlocked > 0 {
			detail += fmt.Sprintf(", but %d cannot be locked here", unlocked)
		}
		checks = append(checks, NewCheck("system", detail, nil))
	}
	checks = append(checks,
		NewCheck("folders", "only root can replace those parts", m.checkParents()),
		NewCheck("hook", "a client started around the shim is noticed, for all users", m.checkHook()))
	if runtime.GOOS == "linux" {
		detail, err := checkNetd(m.Version)
		checks = append(checks, NewCheck("netd", detail, err))
	}
	return checks
}

func (m manifest) checkHook() error {
	if e, ok := m.find(claude.ManagedNoticePath(runtime.GOOS)); !ok || e.checkContent(nil) != nil {
		return withRepair(errors.New("the hook that notices an unconfined client is not in the client's managed settings"))
	}
	return claude.CheckManagedHooks(runtime.GOOS)
}
