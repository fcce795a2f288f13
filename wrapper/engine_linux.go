package wrapper

import (
	"errors"
	"fmt"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/voice"
)

// Engine is a way to start a plan that is available now.
type Engine struct {
	Name plan.Engine
	Why  string

	network network
}

// Choose returns the engine that was asked for, or else the best there is. One
// that is asked for and missing is an error, never a reason to use another.
func Choose(asked plan.Engine) (Engine, error) {
	switch asked {
	case plan.Namespace:
		return Engine{plan.Namespace, "it was asked for", &privateNetwork{}}, nil
	case plan.Cgroup, "":
	default:
		return Engine{}, voice.Advise(fmt.Errorf("there is no engine %q on Linux", asked), "use --engine cgroup or --engine namespace")
	}
	// On the host's network, only Landlock stands between a launch and the host's abstract sockets.
	err := voice.Advise(errors.New("this kernel cannot close abstract Unix sockets"), "use Linux 6.12 or later with Landlock on, or use --engine namespace")
	if kernel.ProbeLandlock().Scopes() {
		netd := &hostNetwork{}
		if netd.netd, err = dialNetd(); err == nil {
			return Engine{plan.Cgroup, "cordon-netd answers", netd}, nil
		}
	}
	if asked == "" {
		return Engine{plan.Namespace, err.Error(), &privateNetwork{}}, nil
	}
	return Engine{}, voice.Advise(fmt.Errorf("the cgroup engine is not available: %w", err), netdFix)
}
