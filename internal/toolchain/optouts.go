package toolchain

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/plan"
	"cordon/internal/voice"
)

// Some tools start a sandbox of their own, which cannot be done inside every
// launch. They get the opt-out that they offer for that, and stay in cordon's.

// wrap puts a script in front of a program that is on PATH. The script finds it in $real.
func wrap(p *plan.Plan, name, script string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(dir) && info.Mode().IsRegular() {
			p.Tools = append(p.Tools, plan.File{Name: name, Content: "#!/bin/sh\nreal=" + voice.Word(path) + "\n" + script + "\n"})
			return
		}
	}
}

// OptOutBrowsers is for a launch in which Chromium cannot make its sandbox.
func OptOutBrowsers(p *plan.Plan) {
	p.Command.Setenv("PUPPETEER_DANGEROUS_NO_SANDBOX", "true")
	p.Command.Setenv("ELECTRON_DISABLE_SANDBOX", "1")
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		wrap(p, name, `exec "$real" --no-sandbox "$@"`)
	}
}

// AdaptToMacOS supplies the opt-outs, and tells the programs that read neither
// HOME nor the proxy variables where home and the gateway are.
func AdaptToMacOS(p *plan.Plan, proxyUser, proxyPassword string) {
	wrap(p, "swift", `case $1 in
build | test | run | package) verb=$1; shift; exec "$real" "$verb" --disable-sandbox "$@" ;;
esac
exec "$real" "$@"`)
	wrap(p, "xcodebuild", `exec "$real" -IDEPackageSupportDisableManifestSandbox=YES -IDEPackageSupportDisablePluginExecutionSandbox=YES "$@"`)
	c := &p.Command
	c.Setenv("HOMEBREW_AVOID_NESTED_SANDBOXING", "1")
	c.Setenv("CFFIXED_USER_HOME", p.PrivateHome)
	for _, variable := range []string{"CLANG_MODULE_CACHE_PATH", "SWIFTPM_MODULECACHE_OVERRIDE"} {
		c.Setenv(variable, p.PrivateHome+"/Library/Caches/clang")
	}
	// A dual-stack socket's ::ffff:127.0.0.1 may not count as localhost in a profile.
	options := []string{c.Getenv("JAVA_TOOL_OPTIONS"), javaWord("-Duser.home=" + p.PrivateHome), "-Djava.io.tmpdir=" + p.MacOS.Temp(),
		"-Djava.net.preferIPv4Stack=true", "-Djdk.http.auth.tunneling.disabledSchemes="}
	for _, scheme := range []string{"http", "https"} {
		options = append(options, fmt.Sprintf("-D%s.proxyHost=127.0.0.1 -D%[1]s.proxyPort=%d -D%[1]s.proxyUser=%[3]s -D%[1]s.proxyPassword=%[4]s",
			scheme, p.MacOS.ProxyPort, proxyUser, proxyPassword))
	}
	c.Setenv("JAVA_TOOL_OPTIONS", strings.TrimSpace(strings.Join(options, " ")))

	settings := plan.File{Name: "maven.xml", Content: fmt.Sprintf(mavenGateway, p.MacOS.ProxyPort, proxyUser, proxyPassword)}
	p.MacOS.Helpers = append(p.MacOS.Helpers, settings)
	c.Setenv(mavenVariable, filepath.Join(p.MacOS.Scratch, settings.Name))
}

// Maven takes a proxy's password only from a file. This one replaces its global
// settings, and so repeats their ban on plain HTTP.
const (
	mavenGateway = `<settings>
<proxies><proxy><id>cordon</id><host>127.0.0.1</host><port>%d</port><username>%s</username><password>%s</password><nonProxyHosts>localhost|127.0.0.1</nonProxyHosts></proxy></proxies>
<mirrors><mirror><id>maven-default-http-blocker</id><mirrorOf>external:http:*</mirrorOf><url>http://0.0.0.0/</url><blocked>true</blocked></mirror></mirrors>
</settings>
`
	mavenVariable = "CORDON_MAVEN_SETTINGS"
	// mavenOnMacOS ends .mavenrc, which Maven's script reads before its arguments.
	mavenOnMacOS = `set -- --global-settings "$` + mavenVariable + `" "$@"` + "\n"
)
