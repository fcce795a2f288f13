package voice

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPrintable(t *testing.T) {
	require.Equal(t, `é "a" \x1b[2J\r\n\u009b\u202e\xff`, Printable("é \"a\" \x1b[2J\r\n\u009b\u202e\xff"))
}

func TestWordSurvivesRealShells(t *testing.T) {
	for _, shell := range []string{"sh", "bash", "zsh", "fish"} {
		path, err := exec.LookPath(shell)
		if err != nil {
			continue // the end-to-end tests report a missing shell
		}
		for _, word := range []string{"plain", "", "a b", `it's`, `\'\\`, "$HOME `x` $(x)", "*.test", "[::1]:1", "~", "=a", "a\nb", "#", "%1", "{a,b}"} {
			cmd := exec.Command(path, "-c", "printf %s. "+Word(word))
			cmd.Env = []string{"HOME=" + t.TempDir()}
			out, err := cmd.Output()
			require.NoError(t, err, shell, word)
			require.Equal(t, word+".", string(out), shell)
		}
	}
}
