package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// hardLinksFeature parts installed packages from the host's store: before the
// launch, and beside it, since the user may install outside meanwhile.
func (l *live) hardLinksFeature(Request) feature {
	ctx, cancel := context.WithCancel(context.Background())
	var walking sync.Mutex
	var failure error
	unlink := func() (int, error) {
		return l.usage().Unlink(ctx, l.projectState(), func(path string) bool { return l.access.File(policy.Write, path).Allowed })
	}
	return feature{
		prepare: func(*plan.Plan) error {
			copied, err := unlink()
			if copied > 0 && err == nil {
				voice.Say(os.Stderr, fmt.Sprintf("installed packages were hard links into your package store; the project now has its own copy of %d files", copied))
			}
			return voice.Advise(err, l.stateFix())
		},
		tick: func() {
			if l.usage().InstallsByLinks() && walking.TryLock() {
				go func() {
					defer walking.Unlock()
					if failure == nil {
						_, failure = unlink()
					}
				}()
			}
		},
		finish: func() []string {
			cancel()
			walking.Lock() // for good, so that no copy is left half made
			if failure != nil && !errors.Is(failure, context.Canceled) {
				voice.Report(os.Stderr, failure)
			}
			return nil
		},
		release: cancel,
	}
}
