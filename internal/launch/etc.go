package launch

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/render"
)

func etcFiles(p *plan.Plan, account host.User) []plan.File {
	field := strings.NewReplacer(":", "", "\n", "").Replace
	passwd := fmt.Sprintf("%s:x:%d:%d:%s:%s:%s\n", field(account.Name), p.User.UID, p.User.GID, account.FullName, field(p.Home), cmp.Or(account.Shell, "/bin/sh"))
	return []plan.File{
		{Name: "passwd", Content: passwd + "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"},
		{Name: "resolv.conf", Content: "nameserver " + plan.Resolver().String() + "\n"},
		{Name: "hosts", Content: loopbackHosts()},
	}
}

// loopbackHosts keeps only the names of this machine. Any other name must reach
// the resolver, or its grant could not be recognised.
func loopbackHosts() string {
	hosts := "127.0.0.1 localhost\n::1 localhost\n"
	data, _ := os.ReadFile("/etc/hosts") // it need not exist
	for line := range strings.Lines(string(data)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 {
			if addr, err := netip.ParseAddr(fields[0]); err == nil && addr.IsLoopback() {
				hosts += strings.Join(fields, " ") + "\n"
			}
		}
	}
	if name, err := os.Hostname(); err == nil && !slices.Contains(strings.Fields(hosts), name) && !strings.ContainsAny(name, " \n#") {
		hosts += "127.0.0.1 " + name + "\n"
	}
	return hosts
}

// etcLinksDir is told apart by machine, since machines and containers may share a home.
func (s *Scope) etcLinksDir() string {
	name, _ := os.Hostname()
	var st unix.Stat_t
	_ = unix.Stat("/etc", &st)
	return filepath.Join(s.Dirs.State, "etc", host.Key(fmt.Sprint(name, "-", st.Ino)))
}

// refreshEtcLinks keeps the folder that a launch sees as /etc in step with the
// host's. Making its links anew would take a tenth of every launch.
func refreshEtcLinks(p *plan.Plan) error {
	const stampName = ".cordon"
	wanted := render.EtcLinks(p, nil)
	stamp := host.Key(fmt.Sprint(host.StampOf("/etc"), wanted))
	if current, _ := os.Readlink(filepath.Join(p.EtcLinks, stampName)); current == stamp {
		return nil
	}
	unlock, err := host.Lock(filepath.Dir(p.EtcLinks))
	if err != nil {
		return err
	}
	defer unlock()
	entries, err := readLinks("/etc")
	if err != nil {
		return err
	}
	wanted = render.EtcLinks(p, entries)
	if err := os.MkdirAll(p.EtcLinks, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(p.EtcLinks, 0o755); err != nil {
		return err
	}
	have, err := readLinks(p.EtcLinks)
	if err != nil {
		return err
	}
	for name := range have {
		if wanted[name] == "" {
			err = cmp.Or(err, os.Remove(filepath.Join(p.EtcLinks, name)))
		}
	}
	for name, text := range wanted {
		if have[name] != text {
			err = cmp.Or(err, replaceLink(p.EtcLinks, name, text))
		}
	}
	if err != nil {
		return err
	}
	return replaceLink(p.EtcLinks, stampName, stamp)
}

// readLinks maps each entry of a folder to its text if it is a link, else to "".
func readLinks(dir string) (map[string]string, error) {
	entries, err := os.ReadDir(dir)
	links := make(map[string]string, len(entries))
	for _, entry := range entries {
		links[entry.Name()], _ = os.Readlink(filepath.Join(dir, entry.Name()))
	}
	return links, err
}

// replaceLink works in one step, since running launches use the folder.
func replaceLink(dir, name, text string) error {
	temp := filepath.Join(dir, "."+rand.Text())
	if err := os.Symlink(text, temp); err != nil {
		return err
	}
	return os.Rename(temp, filepath.Join(dir, name))
}
