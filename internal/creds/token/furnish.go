package token

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"cordon/internal/home"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// Furnishing is the files through which programs inside find the launch's CA and their stand-ins.
type Furnishing struct {
	// Wait returns once the files are written, which happens while the sandbox is built.
	Wait func() error
	slot *slot
}

// Release lets another launch have the files.
func (f *Furnishing) Release() {
	_ = f.Wait() // the launch has reported it, or failed before
	f.slot.lock.Close()
}

// Furnish puts the stand-ins into a command's environment, and sets its tools up
// to use them. With a bare socket, gh sends its requests there. The result is nil if no file is needed.
func (s *Swap) Furnish(c *plan.Command, private home.Home, bareSocket string) (*Furnishing, error) {
	for _, token := range s.Tokens {
		c.Setenv(token.Name, token.StandIn)
	}
	s.avoidProxy(c)
	// git, npm and Java have no business with the client's key, so by default they are left as they are.
	granted := slices.ContainsFunc(s.Tokens, func(t Token) bool {
		return slices.ContainsFunc(t.Grants, func(grant *policy.Rule) bool { return rank(grant) != byDefault })
	})
	secure := len(s.secureHosts()) > 0
	if !granted && !secure {
		return nil, nil
	}
	slot, err := takeSlot(private)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(c.Getenv("HOME"), slot.dir)
	var files []file
	if secure {
		files = forTrust(c, dir, private, granted)
	}
	if granted {
		files = append(files, s.forTools(c, dir, private)...)
	}
	if bareSocket != "" {
		c.Setenv("GH_CONFIG_DIR", dir)
		files = append(files, textFile("config.yml", fmt.Sprintf("version: \"1\"\nhttp_unix_socket: %q\n", bareSocket)))
	}
	wait := sync.OnceValue(func() error {
		if !secure {
			return slot.fill(files, nil)
		}
		a, err := s.authority()
		if err != nil {
			return fmt.Errorf("make the launch's CA: %w", err)
		}
		return slot.fill(files, a.der)
	})
	go wait() //nolint:errcheck // Wait returns it
	return &Furnishing{wait, slot}, nil
}

// avoidProxy keeps requests that need a swap away from a proxy that the user let
// in. The gateway goes through the proxy itself.
func (s *Swap) avoidProxy(c *plan.Command) {
	const lower, upper = "no_proxy", "NO_PROXY"
	if c.Getenv(plan.ProxyVariable) != "" { // the proxy is the gateway
		return
	}
	if !slices.ContainsFunc([]string{"https_proxy", "http_proxy", "all_proxy"}, func(name string) bool { return c.Getenv(name)+c.Getenv(strings.ToUpper(name)) != "" }) {
		return
	}
	list := cmp.Or(c.Getenv(lower), c.Getenv(upper))
	for _, grant := range s.grants {
		if list += "," + grant.Terms().Server.Host.String(); grant.Terms().Server.Host.Name == policy.Localhost {
			list += ",127.0.0.1,::1"
		}
	}
	c.Setenv(lower, strings.TrimPrefix(list, ","))
	c.Setenv(upper, strings.TrimPrefix(list, ","))
}

// copiedRoots is where the private home has the roots that tools' own settings name.
const copiedRoots = ".config/certificates"

func forTrust(c *plan.Command, dir string, private home.Home, granted bool) []file {
	named := namedRoots(c.Getenv)
	if root, err := os.OpenRoot(private.Dir()); err == nil {
		named = append(named, regularFiles(root, copiedRoots)...)
		root.Close()
	}
	// Node has roots of its own, and would take long to read the system's at each start.
	var extra []string
	if path := c.Getenv(nodeRoots); filepath.IsAbs(path) {
		extra = []string{path}
	}
	c.Setenv(nodeRoots, dir+"/extra.pem")
	bundle, system := dir+"/roots.pem", systemBundle()
	if system != "" {
		named = append([]string{system}, named...)
	}
	wanted := []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}
	for _, name := range rootVariables() {
		// Without the system's roots, the bundle would take away those that a program brings.
		if name != nodeRoots && (c.Getenv(name) != "" || system != "" && (granted || slices.Contains(wanted, name))) {
			c.Setenv(name, bundle)
		}
	}
	files := []file{bundleFile("extra.pem", extra), bundleFile("roots.pem", named)}
	if !granted || system == "" {
		return files
	}
	c.Setenv("DENO_CERT", dir+"/extra.pem")
	c.Setenv("WGETRC", dir+"/wgetrc")
	return append(files, textFile("wgetrc", "ca_certificate = "+bundle+"\n"), forJava(c, dir, named))
}

// regularFiles lists a folder that the agent can write.
func regularFiles(root *os.Root, dir string) (paths []string) {
	const most = 64
	f, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(most)
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			paths = append(paths, filepath.Join(root.Name(), dir, entry.Name()))
		}
	}
	slices.Sort(paths)
	return paths
}

// forTools has git, npm, cargo and the readers of netrc offer each stand-in to its server.
func (s *Swap) forTools(c *plan.Command, dir string, private home.Home) (files []file) {
	var npmrc, netrc string
	for token, grant := range s.grants {
		if rank(grant) == byDefault {
			continue
		}
		terms := grant.Terms()
		server, scheme := terms.Server.String(), "https://"
		if terms.Token.Plain {
			server, scheme = strings.TrimSuffix(server, ":80"), "http://"
		}
		// git asks only once a server has wanted a login, so a public clone uses no token.
		c.SetGit("credential."+scheme+server+".helper", fmt.Sprintf(`!f() { test "$1" != get || printf 'username=%%s\npassword=%%s\n' %s %s; }; f`,
			voice.Word(cmp.Or(terms.Token.User, "x-access-token")), token.StandIn))
		if rank(grant) == byUser {
			npmrc += "//" + server + "/:_authToken=" + token.StandIn + "\n"
		}
		// Only on request: Python's requests lets a netrc entry replace a program's own header.
		if terms.Token.User != "" {
			for _, machine := range slices.Compact([]string{server, terms.Server.Host.String()}) { // Go goes by the port too
				netrc += "machine " + machine + " login " + terms.Token.User + " password " + token.StandIn + "\n"
			}
		}
		if strings.HasPrefix(token.Name, "CARGO_REGISTR") {
			c.Setenv("CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS", "cargo:token")
		}
	}
	if npmrc != "" {
		c.Setenv("NPM_CONFIG_USERCONFIG", dir+"/npmrc")
		files = append(files, textFile("npmrc", string(private.Read(".npmrc"))+"\n"+npmrc))
	}
	if netrc != "" {
		c.Setenv("NETRC", dir+"/netrc")
		files = append(files, textFile("netrc", netrc))
	}
	return files
}
