package launch

import (
	"os"
	"path/filepath"

	"cordon/internal/claude"
)

// ShimRequest is the launch that the shim's command line asks for. An editor's
// extension names its own copy of the client first. Its panel expects that
// release, so that copy goes ahead on PATH, where it needs approval like any other.
func ShimRequest(args []string) Request {
	args, bundled := claude.FromEditor(args)
	if bundled != "" {
		os.Setenv("PATH", filepath.Dir(bundled)+":"+os.Getenv("PATH"))
	}
	return Request{Args: args, Client: true}
}
