package tests

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cordon/tests/lab"
)

const goCache = "~/go/pkg/mod/cache/download"

func TestHostCachesAreReusedAndNeverWritten(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.write(goCache+"/old/file", "from the host\n")
		w.write(goCache+"/old/gone", "")
		w.write("~/go/pkg/mod/cache/vcs/config", "hunter2")
		w.insideSh("cat " + goCache + "/old/file").fails() // no use for Go here
		w.write("server/go.mod", "")
		w.cordon("why", "read", w.path(goCache)).ok().says("downloaded")
		w.leavesAlone("~/go", func() {
			w.insideSh("cd " + goCache + "; echo more >> old/file; rm old/gone; mkdir new; echo added > new/file; ! ls /.caches").ok()
		})
		w.write(goCache+"/new/later", "later\n")
		w.insideSh("cd " + goCache + "; cat old/* new/*").prints("from the host\nmore\nadded\nlater\n")
		w.holdsNoSecret()

		// Another project has its own additions, and so has a launch beside this one.
		other := w.in("../other")
		other.sh("touch go.mod").ok()
		other.insideSh("cat " + goCache + "/old/file").prints("from the host\n")
		first := w.launchShell()
		w.insideSh("cd " + goCache + "; echo second >> old/file; cat old/file").prints("from the host\nsecond\n")
		require.True(t, first.succeeds("cd "+goCache+" && echo first >> new/later && grep -q more old/file"))
		require.NoError(t, first.cmd.Process.Kill())
		first.wait()
		w.insideSh("cat " + goCache + "/new/later").prints("later\nfirst\n")
		w.sh("rm -r ~/.local/state/cordon/projects/*/caches").ok()
	})
}

func TestCachesFollowThePolicyAndTheToolsVariables(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("go.mod", "")
	w.write(goCache+"/public", "public\n")
	private := w.write(goCache+"/private", "hunter2")
	for _, denied := range []string{private, w.path("~/go")} {
		w.policy(`deny.read = ["` + denied + `"]`)
		w.insideSh("! cat " + goCache + "/private").ok().omits("hunter2")
	}
	w.sh("rm " + private).ok()
	w.policy(`allow.read = ["~/go"]`)
	w.leavesAlone("~/go", func() { w.insideSh("touch " + goCache + "/new; cat " + goCache + "/public").prints("public\n") })
	w.policy("")
	w.write(w.root+"/big/mod/cache/download/moved", "moved\n")
	w.with("GOMODCACHE=" + w.root + "/big/mod").insideSh("cd " + goCache + "; touch new; cat moved").prints("moved\n")

	w.write("uv.lock", "")
	w.write(w.root+"/big/cache/uv/linked", "linked\n")
	w.link("~/.cache", w.root+"/big/cache")
	w.insideSh("cd ~/.cache/uv; touch new; cat linked").prints("linked\n")

	// A link that a sandbox could have made chooses nothing.
	w.write("Cargo.toml", "")
	w.write("~/private/key", "hunter2")
	w.link("cargo/registry", w.path("~/private"))
	w.with("CARGO_HOME=" + w.path("cargo")).holdsNoSecret()
}

func TestCachesWorkWithoutOverlays(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w := newWorld(t)
	w.write("go.mod", "")
	w.write(goCache+"/file", "")
	w.mountOverlay("~/.local/state") // which cannot be the upper layer of another
	w.leavesAlone("~/go", func() { w.insideSh("echo kept > " + goCache + "/file").ok() })
	w.insideSh("cat " + goCache + "/file").prints("kept\n")
}

// mountOn mounts something in the lab, for as long as the test runs.
func (w *world) mountOn(name, source, kind string, flags uintptr, options string) string {
	dir := w.mkdir(name)
	require.NoError(w.t, unix.Mount(source, dir, kind, flags, options))
	w.t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	return dir
}

func (w *world) mountOverlay(name string) {
	layer := func(part string) string { return w.mkdir(w.root + "/layers/" + filepath.Base(name) + "/" + part) }
	w.mountOn(name, "overlay", "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,volatile", layer("lower"), layer("upper"), layer("work")))
}

func TestMacOSClonesCaches(t *testing.T) {
	onMacOS(t, func(w *world) {
		w.write("go.mod", "")
		w.write(goCache+"/file", "from the host\n")
		w.leavesAlone("~/go", func() {
			w.insideSh("echo more >> " + goCache + "/file").ok()
			w.insideSh("echo more >> " + w.path(goCache+"/file")).fails()
		})
		w.insideSh("cat " + goCache + "/file").prints("from the host\nmore\n")
	})
}

func TestUnpackedToolchainsRunWithoutTheirCredentials(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for top, sign := range map[string]string{"~/apps/node": "include/node/node.h", "~/miniforge3": "conda-meta/history", "~/code/other": "lib/plugins/a"} {
		w.write(top+"/"+sign, "")
		w.write(top+"/share/data", "ran\n")
		w.script(top+"/bin/"+filepath.Base(top)+"-tool", `cat "$(dirname "$0")/../share/data"`)
		w = w.onPath(w.path(top + "/bin"))
	}
	w.mkdir("~/code/other/.git")
	for _, name := range []string{"apps/node/etc/npmrc", "miniforge3/.condarc", ".cargo/credentials.toml", ".pypirc", ".m2/settings-security.xml"} {
		w.write("~/"+name, "hunter2")
	}
	w.insideSh("node-tool; miniforge3-tool; ! other-tool; ! touch ~/apps/node/share/data").prints("ran\nran\n")
	w.holdsNoSecret()
}

func TestGoAlternates(t *testing.T) {
	t.Parallel()
	w, c := newWorld(t).atCompany()
	w = w.onPath(filepath.Dir(w.needInstalled("/usr/local/go/bin/go"))).with("SSL_CERT_FILE=" + w.path("~/corp/plain.pem"))
	for _, name := range []string{"one", "two"} {
		module := "corp.test/" + name
		at, mod := "/go/"+module+"/@v/v1.0.0", "module "+module+"\n"
		c.serve(at+".info", "application/json", `{"Version":"v1.0.0"}`)
		c.serve(at+".mod", "text/plain", mod)
		c.serve(at+".zip", "application/zip", packedZip(map[string]string{module + "@v1.0.0/go.mod": mod, module + "@v1.0.0/a.go": "package " + name + "\nconst N = 1\n"}))
	}
	w.write("~/.config/go/env", "GOPROXY=https://me:hunter2@"+companyHost+"/go\nGOSUMDB=off\nGOFLAGS=-modcacherw\n")
	w.write("go.mod", "module app\ngo 1.22\n")
	w.write("a.go", "package app\nimport \"corp.test/one\"\nconst A = one.N\n")
	w.sh("go get corp.test/one@v1.0.0; go build").ok()
	w.write("b.go", "package app\nimport \"corp.test/two\"\nconst B = two.N\n")
	w.leavesAlone("~/go", func() {
		w.insideSh("go get corp.test/two@v1.0.0; go build; go mod verify").ok().omits("cordon:")
		w.insideSh("GOPROXY=off go build").ok()
	})
	require.Equal(t, []int{1, 1}, []int{c.downloads("one/@v/v1.0.0.zip"), c.downloads("two/@v/v1.0.0.zip")})
	w.sh("go build").ok()
	w.holdsNoSecret()
}

func TestCargoAlternatesUnderRustup(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w, c := newWorld(t).atCompany()
	w.mountOn("~/.rustup", w.needInstalled("/root/.rustup"), "", unix.MS_BIND, "")
	require.NoError(t, unix.Mount("", w.path("~/.rustup"), "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	require.NoError(t, exec.Command("cp", w.needInstalled("/root/.cargo/bin/rustup"), w.mkdir("~/.cargo/bin")).Run())
	w.link("~/.cargo/bin/cargo", "rustup")
	w.link("~/.cargo/bin/rustc", "rustup")
	w = w.onPath(w.path("~/.cargo/bin"))
	c.serve("/index/config.json", "application/json", `{"dl":"`+companyURL+`/crates"}`)
	for _, name := range []string{"one", "two"} {
		crate := packedTar(map[string]string{name + "-1.0.0/Cargo.toml": "[package]\nname = '" + name + "'\nversion = '1.0.0'\nedition = '2021'\n", name + "-1.0.0/src/lib.rs": ""})
		c.serve("/crates/"+name+"/1.0.0/download", "application/octet-stream", crate)
		c.serve("/index/3/"+name[:1]+"/"+name, "text/plain", fmt.Sprintf(`{"name":%q,"vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, name, sha256.Sum256([]byte(crate))))
	}
	w.write("~/.cargo/config.toml", fmt.Sprintf("[source.crates-io]\nreplace-with = 'corp'\n[registries.corp]\nindex = 'sparse+%s/index/'\ntoken = 'hunter2'\n"+
		"[http]\ncainfo = 'corp/root.pem'\nproxy = '127.0.0.1:%s'\n[env]\nKEY = 'hunter2'\n", companyURL, c.proxyPort))
	w.write("Cargo.toml", "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\none = '1'\n")
	w.write("src/lib.rs", "")
	w.sh("cargo build").ok()
	w.leavesAlone("~/.cargo", func() {
		w.insideSh(`echo "two = '1'" >> Cargo.toml; cargo build`).ok().says("Compiling two").omits("Compiling one", "cordon:")
		w.insideSh("cargo build --offline").ok().omits("Compiling")
	})
	require.Equal(t, 1, c.downloads("one/1.0.0/download"))
	w.sh("cargo build").ok().omits("Compiling one")
	w.insideSh("grep -rs hunter2 ~/.cargo/config.toml ~/.config").fails()
}

func (c *company) wheels(names ...string) {
	for _, name := range names {
		file, info := name+"-1.0-py3-none-any.whl", name+"-1.0.dist-info/"
		wheel := packedZip(map[string]string{
			name + ".py": "def main(): print('" + name + "')\n", info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\n", info + "RECORD": "",
			info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", info + "entry_points.txt": "[console_scripts]\n" + name + " = " + name + ":main\n",
		})
		c.serve("/files/"+file, "application/zip", wheel)
		c.serve("/simple/"+name+"/", "text/html", fmt.Sprintf(`<a href="/files/%s#sha256=%x">%[1]s</a>`, file, sha256.Sum256([]byte(wheel))))
	}
}

func TestUvAlternates(t *testing.T) {
	t.Parallel()
	needPrograms(t, "python3")
	w, c := newWorld(t).atCompany()
	w = w.onPath(filepath.Dir(w.needInstalled(lab.Tools + "/conda/bin/uv"))).with("SSL_CERT_FILE=" + w.path("~/corp/plain.pem"))
	c.wheels("one", "two", "three", "four")
	w.write("~/.config/uv/uv.toml", "[[index]]\nurl = 'https://me:hunter2@"+companyHost+"/simple'\ndefault = true\n")
	w.write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.8'\n")
	w.sh("uv add one; uv tool install four").ok()
	require.NotEqual(t, "1\n", w.sh("stat -c %h .venv/lib/*/site-packages/one.py").ok().out)
	before := c.downloads("one-1.0-py3-none-any.whl")
	w.leavesAlone("~/.cache/uv", func() {
		w.insideSh("echo >> $(ls .venv/lib/*/site-packages/one.py); rm -r .venv; uv add two; uv run one; uv run two; uvx three; uvx four").prints("one\ntwo\nthree\nfour\n").omits("warning")
		w.insideSh("rm -r .venv; uv run --offline two").prints("two\n")
	})
	require.Equal(t, before, c.downloads("one-1.0-py3-none-any.whl"))
	w.sh("uv run two").prints("two\n")
	w.holdsNoSecret()
}

func TestPipInstallsFromTheUsersIndex(t *testing.T) {
	t.Parallel()
	needPrograms(t, "pip3")
	w, c := newWorld(t).atCompany()
	c.wheels("one")
	w.write("~/.config/pip/pip.conf", "[global]\nindex-url = "+companyURL+"/empty\nextra-index-url =\n    https://me:hunter2@"+companyHost+"/simple\n"+
		"cert: ~/corp/root.pem\nproxy = http://me:hunter2@127.0.0.1:"+c.proxyPort+"\ndisable-pip-version-check = true\n")
	w.insideSh("pip3 install -q --target lib one; PYTHONPATH=lib lib/bin/one").prints("one\n")
	w.holdsNoSecret()
}

func TestInstallLearnsDownloadHosts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	base := "/" + filepath.Base(w.root)
	for path, body := range map[string]string{
		"/simple/pip/":       `<a href="https://help.test/">help</a><a href="https://wheels.test/pip-1.0-py3-none-any.whl#sha256=0">pip</a>`,
		"/index/config.json": `{"dl":"https://crates.test/{crate}/{version}"}`,
	} {
		lab.Web.HandleFunc(base+path, func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, body) })
	}
	for tool, body := range map[string]string{"npm": "false", "go": "false", "cargo": "true", "uv": "true", "pip3": `echo "global.index-url='https://allowed.test` + base + `/simple'"`} {
		w.script("~/tools/"+tool, body)
	}
	w.write("~/.cargo/config.toml", "[registries]\ncorp = { index = 'sparse+https://allowed.test"+base+"/index/' }\nclosed.index = 'sparse+https://closed.test/'\n# index = 'https://old.test'\n")
	w.write("~/.cargo/registry/index/closed.test-0123abcd/config.json", `{"dl":"https://closed-files.test"}`)
	w.write("~/.config/uv/uv.toml", "[[index]]\nurl = 'https://uv.test/simple'\ndefault = true\n")
	w.write("~/.bunfig.toml", "[install]\nregistry = 'https://me:pw@bun.test'\nscopes.corp = { url = 'https://scope.test', token = 'https://old.test' }\n")
	w.write("~/.m2/settings.xml", "<settings><mirrors><mirror><url>https://maven.test/all</url><mirrorOf>*</mirrorOf></mirror><!-- <mirror><url>https://old.test</url></mirror> --></mirrors></settings>")
	w.write("~/.gradle/init.d/corp.gradle", "// see url https://help.test\nallprojects { repositories { maven { url 'https://gradle.test/all' } } }\n")
	w.onPath(w.path("~/tools")).cordon("install").ok()
	granted := w.read("~/.config/cordon/policy.toml")
	for _, name := range strings.Fields("wheels.test crates.test closed-files.test index.crates.io static.crates.io uv.test bun.test scope.test maven.test gradle.test plugins.gradle.org services.gradle.org") {
		require.Contains(t, granted, `"`+name+`"`)
	}
	require.NotRegexp(t, `help\.test|old\.test|pypi`, granted)
}

func TestGlobalGitHooksAttributesAndAuthority(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w, c := w.atCompany()
		c.serve("/repo/info/refs", "text/plain", strings.Repeat("1", 40)+"\trefs/heads/main\n")
		w.write("~/.gitconfig", "[user]\nname = A\nemail = a@allowed.test\n[core]\nhooksPath = ~/.githooks\nattributesFile = ~/.gitattributes\n"+
			"[http \""+companyURL+"\"]\nsslCAInfo = ~/corp/root.pem\nproxy = 127.0.0.1:"+c.proxyPort+"\n")
		w.write("~/.gitattributes", "*.md whitespace=global\n")
		w.write("~/.githooks/lib/checks", "test ! -e forbidden\n")
		w.write("~/.githooks/.env", "hunter2")
		w.link("~/.githooks/pre-commit", w.script("~/dotfiles/check", `. ~/.githooks/lib/checks`))
		w.sh("git init -q").ok()
		const commit = "git commit -qm one --allow-empty"
		w.insideSh(commit+"; git check-attr whitespace a.md; git ls-remote "+companyURL+"/repo").ok().says("global", "refs/heads/main")
		w.write("forbidden", "")
		w.leavesAlone("~/.githooks", func() { w.insideSh("echo >> ~/.githooks/pre-commit; " + commit).fails() })
		w.sh("rm ~/.githooks/pre-commit").ok()
		w.insideSh(commit).ok()
		w.script("~/.githooks/commit-msg", "echo added later; false")
		w.insideSh(commit).fails().says("added later")
		w.holdsNoSecret()
	})
}

func TestGlobalGitHooksBehindASharedLink(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.script("~/dotfiles/bin/hooks/pre-commit", "echo checked; false")
	w = w.onPath(w.link("~/bin", "dotfiles/bin"))
	w.insideSh("git init -q").ok()
	w.write("~/.gitconfig", "[user]\nname = A\nemail = a@allowed.test\n[core]\nhooksPath = ~/bin/hooks\n")
	w.insideSh("git commit -m one --allow-empty").fails().says("checked")
}

func TestSettingsInADotfilesProjectNameNoSecrets(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/private/key", "hunter2")
	w.mkdir("~/.config/pnpm")
	w.write("package.json", "{}")
	for name, file := range map[string]string{".gitconfig": "gitconfig", ".npmrc": "npmrc", ".gradle/gradle.properties": "gradle"} {
		w.link("~/"+name, w.write(file, ""))
	}
	w.inside("true").ok()
	// As if the user had accepted these from a launch.
	w.sh(`printf '[core]\nhooksPath = ~/private\nattributesFile = ~/private/key\n[http]\nsslCAInfo = ~/private/key\n' > gitconfig
		printf 'cafile=~/private/key\nstore-dir=~/private\n' > npmrc; echo systemProp.javax.net.ssl.trustStore=$HOME/private/key > gradle`).ok()
	w.holdsNoSecret()
	w.insideSh("git config core.hooksPath").ok()
	w.write("~/code/webhook/key", "hunter2")
	w.write("~/.git-hooks/pre-commit", "mine")
	w.write("gitconfig", "[core]\nhooksPath = ~/code/webhook\n")
	w.holdsNoSecret()
	w.write("gitconfig", "[core]\nhooksPath = ~/.git-hooks\n")
	w.insideSh("cat ~/.git-hooks/pre-commit").prints("mine")
	w.link("~/.config/uv/uv.toml", w.write("uv.toml", "index-url = \"https://other.test/simple\"\n"))
	w.cordon("install", "--yes").omits("other.test")
}

func TestGitLFS(t *testing.T) {
	t.Parallel()
	needPrograms(t, "git-lfs")
	w, c := newWorld(t).atCompany()
	w.write("~/.gitconfig", "[user]\nname = A\nemail = a@allowed.test\n[http]\nsslCAInfo = "+c.ca+"\n")
	w.sh("git lfs install --skip-repo; git init -q --bare ~/server/repo.git; git -C ~/server/repo.git config http.receivepack true; git init -q").ok()
	require.NoError(t, lab.Root.Own(w.path("~/server")))
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	c.Handle("/repo.git/", &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + w.path("~/server"), "GIT_HTTP_EXPORT_ALL=1"}})
	const content = "a large file\n"
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	c.serve("/repo.git/info/lfs/objects/batch", "application/vnd.git-lfs+json",
		fmt.Sprintf(`{"objects":[{"oid":%q,"size":%d,"actions":{"upload":{"href":%q},"download":{"href":%[3]q}}}]}`, id, len(content), companyURL+"/object"))
	c.Handle("/repo.git/info/lfs/locks/", http.NotFoundHandler())
	var stored syncBuffer
	c.HandleFunc("PUT /object", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&stored, r.Body) })
	c.HandleFunc("GET /object", func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, &stored) })
	w.write("big.bin", content)
	w.insideSh("git lfs track '*.bin'; git add .; git commit -qm one; git push -q " + companyURL + "/repo.git HEAD; git show HEAD:big.bin").ok().says("oid sha256:" + id)
	require.Equal(t, content, stored.String())
	w.insideSh("git clone -q " + companyURL + "/repo.git /tmp/clone; cat /tmp/clone/big.bin").prints(content)
	w.sh("git status -s").prints("")
}

func TestProxyNamedOnlyByAToolIsUsedForItsRegistry(t *testing.T) {
	t.Parallel()
	w, c := newWorld(t).atCompany()
	w = w.with("https_proxy=", "CURL_CA_BUNDLE="+w.path("~/corp/plain.pem"))
	c.serve("/", "text/plain", "from the company\n")
	w.allow("net", "allowed.test")
	const fetch = "curl -sS " + companyURL + " http://allowed.test"
	w.insideSh(fetch).omits("from the company")
	w.write("~/.npmrc", "registry="+companyURL+"\nhttps-proxy=http://me:hunter2@127.0.0.1:"+c.proxyPort)
	w.insideSh(fetch).prints("from the company\nhello from allowed.test, got 0 bytes\n")
	w.holdsNoSecret()
}

func TestMiseChoosesTheSameToolsInside(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w = w.onPath(w.path("~/.local/share/mise/shims"), filepath.Dir(w.needInstalled(lab.Tools+"/js/bin/mise")))
	for _, version := range []string{"20.1.0", "22.1.0"} {
		w.script("~/.local/share/mise/installs/node/"+version+"/bin/node", "echo "+version+" $MODE")
	}
	w.write("~/.config/mise/config.toml", "[tools]\nnode = '20.1.0'\n[env]\nKEY = 'hunter2'\n")
	w.sh("mise reshim; node").prints("20.1.0\n")
	w.inside("node").prints("20.1.0\n")
	w.write("mise.toml", "[tools]\nnode = '22.1.0'\n[env]\nMODE = 'dev'\n[tasks.check]\nrun = 'node'\n")
	w.sh("mise trust; node").prints("22.1.0 dev\n")
	w.insideSh("node; mise exec -- node; mise run check").prints(strings.Repeat("22.1.0 dev\n", 3)).omits("WARN", "cordon:")
	w.holdsNoSecret()
}
