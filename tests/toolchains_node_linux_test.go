package tests

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

func (c *company) npmPackage(name string) {
	const version = "1.0.0"
	files := map[string]string{"package/package.json": fmt.Sprintf(`{"name":%q,"version":%q}`, name, version), "package/index.js": "console.log('" + name + "')\n"}
	archive, path := packedTar(files), fmt.Sprintf("/npm/%s/-/%[1]s-%s.tgz", name, version)
	sum := sha512.Sum512([]byte(archive))
	manifest := fmt.Sprintf(`{"name":%q,"version":%q,"dist":{"tarball":%q,"integrity":"sha512-%s"}}`, name, version, companyURL+path, base64.StdEncoding.EncodeToString(sum[:]))
	c.serve(path, "application/octet-stream", archive)
	c.serve("/npm/"+name, "application/json", fmt.Sprintf(`{"name":%q,"dist-tags":{"latest":%q},"time":{%[2]q:"2020-01-01T00:00:00Z"},"versions":{%[2]q:%s}}`, name, version, manifest))
}

// nodeProject has the proxy and the authority in npm's own file.
func nodeProject(w *world) (*world, *company) {
	needPrograms(w.t, "npm")
	w, c := w.atCompany()
	for _, name := range []string{"one", "two"} {
		c.npmPackage(name)
	}
	w.write("~/.npmrc", "registry="+companyURL+"/npm/\r\n//"+companyHost+"/npm/:_authToken=hunter2\r\ncafile="+c.ca+
		"\r\nhttps-proxy=http://127.0.0.1:"+c.proxyPort+"\r\naudit=false\r\nfund=false\r\nupdate-notifier=false\r\n")
	w.write("package.json", `{"name":"app","version":"1.0.0"}`)
	return w, c
}

func TestNpmAlternates(t *testing.T) {
	t.Parallel()
	w, c := nodeProject(newWorld(t))
	w.sh("npm install one").ok()
	w.leavesAlone("~/.npm", func() {
		w.insideSh(`rm -r node_modules; npm ci --offline; npm install two; node -e 'require("one"), require("two")'`).ok().says("one\ntwo\n").omits("cordon:")
		w.insideSh("rm -r node_modules; npm ci --offline; rm -r ~/.npm/_cacache/content-v2/*").ok()
	})
	require.Equal(t, []int{1, 1}, []int{c.downloads("one-1.0.0.tgz"), c.downloads("two-1.0.0.tgz")})
	w.sh("npm install").ok().says("up to date")
	w.holdsNoSecret()
}

func TestPnpmAlternates(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]string{"10": "pnpm10/bin/pnpm.cjs", "12": "pnpm/pnpm"} {
		t.Run(name, func(t *testing.T) {
			w, c := nodeProject(newWorld(t))
			w.link("~/bin/pnpm", w.needInstalled(lab.Tools+"/dev/node_modules/"+program))
			w.allow("read", lab.Tools+"/dev")
			w = w.onPath(w.path("~/bin"))
			store := "~/.local/share/pnpm/store"
			if name == "10" { // and a store that the user has moved out of home
				store = w.mkdir(w.root + "/store")
				w.write("~/.config/pnpm/rc", "store-dir="+store+"\n")
			}
			w.sh("pnpm add one").ok()
			require.NotEqual(t, "1\n", w.sh("stat -c %h node_modules/one/index.js").ok().out)
			// pnpm add fails, and install starts over, if node_modules names another store.
			w.insideSh(`pnpm add two; node -e 'require("one"), require("two")'`).ok().says("one\ntwo\n", "its own copy of 2 files")
			w.sh("pnpm remove two; pnpm add two").ok()
			w.inside("true").ok()
			w.leavesAlone(store, func() {
				w.insideSh("for name in one two; do echo changed >> node_modules/$name/index.js; done; rm -r node_modules; pnpm install --offline; ls -A").ok().omits(".pnpm-store", "cordon:")
			})
			require.Equal(t, 1, c.downloads("one-1.0.0.tgz"))
			w.sh("touch node_modules/kept; pnpm remove one; ls node_modules").ok().says("kept")
			w.holdsNoSecret()
		})
	}
}

func TestAnInstallOutsideIsPartedFromTheStoreInARunningLaunch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stored := w.write("~/.local/share/pnpm/store/file", "shared\n")
	w.write("package.json", "{}")
	s := w.launchShell()
	w.sh("mkdir -p node_modules/a; ln " + stored + " node_modules/a/index.js; touch node_modules/.modules.yaml").ok()
	eventually(t, func() bool { return s.succeeds("sleep 0.1; test $(stat -c %h node_modules/a/index.js) = 1") }, func() string { return "the copy" })
	require.True(t, s.succeeds("grep -q shared node_modules/a/index.js && echo changed > node_modules/a/index.js"))
	s.finish().ok().omits("cordon:")
	require.Equal(t, "shared\n", w.read(stored))
}

func TestAnotherUsersClosedPackagesStopNoLaunch(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w := newWorld(t)
	w.write("~/.local/share/pnpm/store/file", "")
	w.write("package.json", "{}")
	w.write("node_modules/.modules.yaml", "")
	require.NoError(t, os.Mkdir(w.path("node_modules/from-a-container"), 0o700))
	w.inside("true").ok()
	// The launch could open a folder of the user's own again, and reach what is in it.
	w.sh("mkdir -m 0 node_modules/closed").ok()
	w.refusesToStart(nil, "closed: permission denied")
}

func TestCorepackDownloadsThePinnedManager(t *testing.T) {
	t.Parallel()
	needPrograms(t, "corepack")
	w, c := newWorld(t).atCompany()
	for _, version := range []string{"9.0.0", "9.1.0"} {
		files := map[string]string{"package/bin/pnpm.cjs": "console.log('pinned " + version + "')", "package/package.json": `{"name":"pnpm","version":"` + version + `","bin":{"pnpm":"bin/pnpm.cjs"}}`}
		path := "/npm/pnpm/-/pnpm-" + version + ".tgz"
		c.serve(path, "application/octet-stream", packedTar(files))
		c.serve("/npm/pnpm/"+version, "application/json", `{"dist":{"tarball":"`+companyURL+path+`"}}`)
	}
	w = w.with("COREPACK_NPM_REGISTRY="+companyURL+"/npm", "COREPACK_INTEGRITY_KEYS=0")
	w.write("package.json", `{"packageManager":"pnpm@9.0.0"}`)
	w.inside("corepack", "pnpm").fails()
	w = w.with("NODE_EXTRA_CA_CERTS=" + filepath.Dir(c.ca) + "/plain.pem")
	for range 2 {
		w.inside("corepack", "pnpm").prints("pinned 9.0.0\n")
	}
	// The host's cache appears later, and what the project had stays.
	w.write("~/.cache/node/corepack/lastKnownGood.json", "{}")
	w.inside("corepack", "pnpm").prints("pinned 9.0.0\n")
	require.Equal(t, 1, c.downloads("pnpm-9.0.0.tgz"))
	w.write("package.json", `{"packageManager":"pnpm@9.1.0"}`)
	w.leavesAlone("~/.cache/node", func() { w.inside("corepack", "pnpm").prints("pinned 9.1.0\n") })
}

func TestYarnAlternates(t *testing.T) {
	t.Parallel()
	w, c := nodeProject(newWorld(t))
	w = w.onPath(filepath.Dir(w.needInstalled(lab.Tools + "/js/bin/yarn")))
	w.write("~/.yarnrc.yml", fmt.Sprintf("npmRegistryServer: %q\nnpmAuthToken: hunter2\nhttpsCaFilePath: %s\nhttpsProxy: http://127.0.0.1:%s\nenableTelemetry: false\n", companyURL+"/npm", c.ca, c.proxyPort))
	w.write("yarn.lock", "")
	const both = `yarn node -e 'require("one"), require("two")'`
	w.sh("yarn add one").ok()
	w.leavesAlone("~/.yarn", func() {
		w.insideSh("yarn add two; " + both).ok().says("one\ntwo\n").omits("cordon:")
		w.insideSh("rm -r .yarn .pnp.*; YARN_ENABLE_NETWORK=0 yarn install").ok()
	})
	require.Equal(t, []int{1, 1}, []int{c.downloads("one-1.0.0.tgz"), c.downloads("two-1.0.0.tgz")})
	w.sh("yarn install; " + both).ok().says("one\ntwo\n")
	w.holdsNoSecret()
}

func TestBunAlternates(t *testing.T) {
	t.Parallel()
	w, c := nodeProject(newWorld(t))
	w = w.onPath(filepath.Dir(w.needInstalled(lab.Tools + "/js/bin/bun")))
	w = w.with("NODE_EXTRA_CA_CERTS=" + w.path("~/corp/plain.pem"))
	w.write("~/.bunfig.toml", fmt.Sprintf("[install]\nregistry = { url = %q, token = 'hunter2' }\n"+
		"[install.scopes]\na = 'https://me:hunter2@a.test/'\nb = { url = 'https://b.test/', username = 'me', password = 'hunter2' }\n", companyURL+"/npm/"))
	w.sh("rm ~/.npmrc; bun add one").ok()
	w.leavesAlone("~/.bun", func() {
		w.insideSh(`bun add two; bun -e 'require("one"), require("two")'; echo changed >> node_modules/one/index.js`).ok().says("one\ntwo\n")
		w.insideSh("rm -r node_modules; bun install --frozen-lockfile").ok().omits("cordon:")
	})
	require.Equal(t, []int{1, 1}, []int{c.downloads("one-1.0.0.tgz"), c.downloads("two-1.0.0.tgz")})
	w.sh("bun install").ok().says("no changes")
	w.insideSh("cat ~/.bunfig.toml").ok().says("https://a.test/", "https://b.test/")
	w.holdsNoSecret()
}
