package toolchain

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/home"
	"cordon/internal/host"
)

const someCertificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"

func userWith(t *testing.T, files map[string]string) host.Dirs {
	for _, variable := range []string{"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "CARGO_HOME", "GRADLE_USER_HOME", "PNPM_HOME", "PIP_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "GIT_CONFIG_GLOBAL"} {
		t.Setenv(variable, "")
	}
	dirs := host.Dirs{Home: t.TempDir(), State: t.TempDir()}
	for name, content := range files {
		path := filepath.Join(dirs.Home, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dirs
}

func copied(t *testing.T, dirs host.Dirs, store string) home.Home {
	private := home.Home{State: dirs.State, MayCopy: func(string) bool { return true }}
	require.NoError(t, private.Refresh(Settings(dirs, Private{Dir: private.Dir(), Inside: "/in", PnpmStore: store})))
	return private
}

// CA stands for the copy of ca.pem.
func TestSettingsKeepOnlyWhatIsHarmless(t *testing.T) {
	for _, row := range []struct{ name, source, want string }{
		{".npmrc", "; hunter2\nregistry = https://me:hunter2@a.test/\n@b:registry=https://b.test/\n//a.test/:_authToken=hunter2\n_auth=hunter2\nproxy=http://p.test\ncafile=\"${HOME}/ca.pem\"\n",
			"registry = https://a.test/\n@b:registry=https://b.test/\ncafile=CA.pem\n"},
		{".config/pip/pip.conf", "[global]\n  extra-index-url =\n    https://me:hunter2@a.test\n  proxy =\n    hunter2\n  cert: ~/ca.pem\n  client-cert = ~/ca.pem\n",
			"[global]\nextra-index-url =\n    https://a.test\ncert: CA.pem\n"},
		{".yarnrc", "registry \"https://a.test\"\n\"@b:registry\" \"https://b.test\"\n\"//a.test/:_authToken\" hunter2\n", "registry \"https://a.test\"\n\"@b:registry\" \"https://b.test\"\n"},
		{".yarnrc.yml", "npmAuthToken: hunter2\nhttpsCaFilePath: ca.pem\nnpmScopes:\n  b:\n    npmAuthToken: hunter2\n    npmRegistryServer: https://b.test\n",
			"httpsCaFilePath: \"CA.pem\"\nnpmScopes:\n  \"b\":\n    npmRegistryServer: https://b.test\n"},
		{".curlrc", "user = me:hunter2\n--cacert ca.pem\n", "--cacert \"CA.pem\"\n"},
		{".cargo/config.toml", "registries.a = { index = 'https://me:hunter2@a.test', token = 'hunter2' }\nenv.A = 'hunter2'\nhttp.cainfo = 'ca.pem'\n",
			"[http]\ncainfo = 'CA.pem'\n\n[registries]\n[registries.a]\nindex = 'https://a.test'\n"},
		{".config/mise/config.toml", "[env]\nA = 'hunter2'\n[tools]\nnode = '22'\n", "[tools]\nnode = '22'\n"},
		{".gradle/gradle.properties", "login=hunter2\norg.gradle.jvmargs=-Xmx1g \\\n -Dpin=hunter2\norg.gradle.project.apiToken=hunter2\nsystemProp.http.proxyHost=p\nsystemProp.javax.net.ssl.trustStore=~/ca.pem\n",
			"org.gradle.jvmargs=-Xmx1g\nsystemProp.javax.net.ssl.trustStore=CA.store\n"},
		{".mavenrc", "export A=hunter2\nexport MAVEN_OPTS=\"-Djavax.net.ssl.trustStore=$HOME/ca.pem -Da=hunter2\"\n", "MAVEN_OPTS=\"$MAVEN_OPTS \"'-Djavax.net.ssl.trustStore=CA.store'\n"},
	} {
		for _, saved := range []string{row.source, byteOrderMark + strings.ReplaceAll(row.source, "\n", "\r\n")} {
			dirs := userWith(t, map[string]string{row.name: saved, "ca.pem": "hunter2\n" + someCertificate})
			private, ca := copied(t, dirs, ""), CertificateDir+"/"+host.Key(dirs.Home+"/ca.pem")
			require.Equal(t, strings.ReplaceAll(row.want, "CA.", "/in/"+ca+"."), string(private.Read(row.name)), row.name)
			if strings.Contains(row.want, "CA.pem") {
				require.Equal(t, someCertificate, string(private.Read(ca+".pem")))
				require.Equal(t, []string{dirs.Home + "/ca.pem"}, CertificateFiles(dirs))
			}
		}
	}
}

func TestBrokenSettingsStayBroken(t *testing.T) {
	private := copied(t, userWith(t, map[string]string{".cargo/config.toml": "[hunter2", ".m2/settings.xml": "<settings>hunter2"}), "")
	for _, name := range []string{".cargo/config.toml", ".m2/settings.xml"} {
		require.Contains(t, string(private.Read(name)), "cordon could not parse")
		require.NotContains(t, string(private.Read(name)), "hunter2")
	}
}

func TestSettingsFollowAVariantBack(t *testing.T) {
	dirs := userWith(t, nil)
	for _, store := range []string{"/a", "/b", "/a"} {
		require.Equal(t, "store-dir=\""+store+"\"\n", string(copied(t, dirs, store).Read(".config/pnpm/rc")))
	}
}

func TestHarmlessJavaOptions(t *testing.T) {
	require.Equal(t, `-Xmx1g --add-opens a/b=c -Djavax.net.ssl.trustStore="/a b" -Djavax.net.ssl.trustStorePassword=changeit -Dfile.encoding=UTF-8`,
		HarmlessJavaOptions(`-Xmx1g -Dpin="a -Xhunter2" --add-opens a/b=c -Dhttps.proxyHost=p -Djavax.net.ssl.trustStore="/a b" -javaagent:a=hunter2
			-Dmaven.deploy.Password=hunter2 -Dorg.gradle.project.nexus=hunter2 -Djavax.net.ssl.keyStorePassword=hunter2 -Djavax.net.ssl.trustStorePassword=changeit -Dfile.encoding=UTF-8`))
}

// Whatever stands before it, a token on a line of its own never comes through.
func FuzzSettings(f *testing.F) {
	f.Add("registry=https://a.test\n[global]\nindex-url =\n  x\nnpmScopes:\n  a:\n")
	f.Add("<settings><mirrors><mirror><url>a</url></mirror></mirrors></settings>")
	dirs := host.Dirs{Home: f.TempDir(), State: f.TempDir()}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "hunter2") || strings.ContainsAny(text, `\<`) {
			_, _ = parseMaven([]byte(text))
			return
		}
		for _, file := range settingsFiles(dirs, false) {
			if file.name != ".tool-versions" {
				require.NotContains(t, string(file.filter(&copier{files: noFiles{}, dirs: dirs}, file.source, []byte(text+"\n_authToken=hunter2\n"))), "hunter2", file.name)
			}
		}
	})
}

type noFiles struct{ dryRun }

func (noFiles) Source(string) ([]byte, error) { return nil, nil }

func TestProxiesServeOnlyTheirToolsRegistries(t *testing.T) {
	dirs := userWith(t, map[string]string{
		".npmrc":               "proxy=http://plain.test\nhttps-proxy=http://me:pw@npm.test:1\n@a:registry=https://A.test/\n@b:registry=https://in.corp.test/\nnoproxy=corp.test\n",
		".config/pip/pip.conf": "[global]\nindex-url = https://direct.test\n",
		".cargo/config.toml":   "[http]\nproxy = 'cargo.test:2'\n",
		".m2/settings.xml":     "<settings><proxies><proxy><active>false</active><host>old.test</host></proxy><proxy><host>maven.test</host></proxy></proxies></settings>",
	})
	const npm, cargo = "http://me:pw@npm.test:1", "http://cargo.test:2"
	require.Equal(t, fmt.Sprint(map[string]string{"a.test": npm, "registry.npmjs.org": npm, "index.crates.io": cargo, "static.crates.io": cargo, mavenCentral: "http://maven.test:8080"}), fmt.Sprint(Proxies(dirs)))
	require.NoError(t, dirs.MarkWritable(dirs.Home))
	require.Empty(t, Proxies(dirs))
}
