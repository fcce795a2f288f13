package claude

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// ErrKeychain means that the login could not be reached, which need not stop a launch.
var ErrKeychain = errors.New("the Keychain did not answer")

func keychainError(cause error) error {
	return voice.Advise(fmt.Errorf("%w: %w", ErrKeychain, cause), "unlock it with: security unlock-keychain")
}

const (
	itemNotFound = 44   // security's exit status
	maxTypedLine = 4000 // `security -i` cuts a longer one in two
)

// vault is where the host keeps its login: a file, or on macOS one Keychain
// item, with the file as the client's own second choice.
type vault struct {
	client   Client
	file     string
	keychain string // its database, or "" where there is none
	inFile   bool   // as of the last read
}

func (c Client) vault() vault {
	v := vault{client: c, file: filepath.Join(c.config, credentialsName)}
	if path := filepath.Join(c.dirs.Home, "Library/Keychains/login.keychain-db"); host.OnMacOS() && host.StampOf(path) != "" {
		v.keychain = path
	}
	return v
}

// item returns the flags that name the client's item.
func (v *vault) item() []string {
	service := "Claude Code-credentials"
	if dir := os.Getenv("CLAUDE_CONFIG_DIR"); dir != "" {
		service += "-" + digest([]byte(norm.NFC.String(dir)))[:8]
	}
	account, _ := host.Account(os.Geteuid())
	return []string{"-a", cmp.Or(os.Getenv("USER"), account.Name), "-s", service}
}

func (v *vault) security(stdin string, args ...string) (string, error) {
	return v.client.dirs.Output(host.Program{Name: host.SystemProgram("/usr/bin/security"), Args: args, Stdin: stdin})
}

// read returns nil where there is no login.
func (v *vault) read() ([]byte, error) {
	var trouble error
	if v.keychain != "" {
		out, err := v.security("", append([]string{"find-generic-password", "-w"}, v.item()...)...)
		if v.inFile = false; err == nil {
			out = strings.TrimSpace(out)
			if data, err := hex.DecodeString(out); err == nil { // as it prints anything beyond ASCII
				return data, nil
			}
			return []byte(out), nil
		}
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != itemNotFound {
			trouble = keychainError(err)
		}
	}
	data, err := host.ReadFile(v.file, maxCredentials)
	if v.inFile = v.keychain == "" || !host.Absent(err); host.Absent(err) {
		return nil, trouble
	}
	return data, err
}

// write puts the login where the last read found it.
func (v *vault) write(data []byte) error {
	if v.inFile {
		return host.WriteFile(v.file, data, 0o600)
	}
	args := append(append([]string{"add-generic-password", "-U"}, v.item()...), "-X", hex.EncodeToString(data))
	// Typed in, so that it is not in the list of processes. Past the limit, the client uses arguments too.
	line := `"` + strings.Join(args, `" "`) + "\"\n"
	if len(line) <= maxTypedLine && !strings.ContainsAny(strings.Join(args, ""), "\"\\\n") {
		args = []string{"-i"}
	} else {
		line = ""
	}
	if _, err := v.security(line, args...); err != nil {
		return keychainError(err)
	}
	if saved, err := v.read(); err != nil || !bytes.Equal(saved, data) {
		return cmp.Or(err, keychainError(errors.New("the login does not read back as it was written")))
	}
	return nil
}
