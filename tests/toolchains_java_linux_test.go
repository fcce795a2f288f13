package tests

import (
	"archive/zip"
	"crypto/sha1"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

// lightJava keeps these short runs from spending their time in the compiler and the collector.
const lightJava = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto"

// slowly is run, with the time that a build takes beside other tests.
func (w *world) slowly(args ...string) result {
	p := w.start(args...)
	p.stdin.Close()
	defer time.AfterFunc(12*patience, func() { _ = p.cmd.Process.Kill() }).Stop()
	_ = p.cmd.Wait()
	return result{w.t, args, p.out.String(), p.err.String(), p.cmd.ProcessState.Sys().(syscall.WaitStatus)}
}

func (c *company) mavenFile(name, body string) {
	c.serve("/maven/"+name, "application/octet-stream", body)
	c.serve("/maven/"+name+".sha1", "text/plain", fmt.Sprintf("%x", sha1.Sum([]byte(body))))
}

func mavenPOM(group, name, version string) string {
	return fmt.Sprintf("<project><modelVersion>4.0.0</modelVersion><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></project>", group, name, version)
}

// javaProject has the company's authority in a trust store, and libraries in its registry.
func (w *world) javaProject() (_ *world, c *company, trustStore string) {
	needPrograms(w.t, "javac", "keytool")
	w, c = w.atCompany()
	w = w.with("JAVA_TOOL_OPTIONS=" + lightJava + " -Duser.home=" + w.home) // the lab's passwd names no home
	w.sh("keytool -importcert -noprompt -file ~/corp/plain.pem -keystore ~/corp/store.p12 -storepass changeit").ok()
	for _, name := range []string{"one", "two"} {
		c.mavenFile("corp/"+name+"/1/"+name+"-1.jar", packedZip(map[string]string{name: ""}))
		c.mavenFile("corp/"+name+"/1/"+name+"-1.pom", mavenPOM("corp", name, "1"))
	}
	w.write("src/main/java/App.java", "class App {}\n")
	return w, c, w.path("~/corp/store.p12")
}

func TestMavenAlternates(t *testing.T) {
	t.Parallel()
	needPrograms(t, "mvn")
	w, c, store := newWorld(t).javaProject()
	const plugin = "3.10.1"
	w.needInstalled("/usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin/" + plugin)
	// Debian's plugin imports this from a package that it does not depend on.
	c.mavenFile("org/junit/junit-bom/debian/junit-bom-debian.pom", mavenPOM("org.junit", "junit-bom", "debian"))
	c.HandleFunc("/maven/", func(rw http.ResponseWriter, r *http.Request) {
		name, checksum := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/maven"), ".sha1")
		if data, err := os.ReadFile("/usr/share/maven-repo" + name); err != nil {
			http.NotFound(rw, r)
		} else if checksum {
			fmt.Fprintf(rw, "%x", sha1.Sum(data))
		} else {
			_, _ = rw.Write(data)
		}
	})
	w.write("~/.m2/settings.xml", `<?xml version="1.0" encoding="ISO-8859-1"?><settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
		<servers><server><id>corp</id><username>me</username><password>hunter2</password></server></servers>
		<proxies><proxy><protocol>https</protocol><host>127.0.0.1</host><port>`+c.proxyPort+`</port></proxy></proxies>
		<mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>`+companyURL+`/maven</url></mirror></mirrors></settings>`)
	w = w.with("MAVEN_OPTS=-Djavax.net.ssl.trustStore=" + store + " -Djavax.net.ssl.trustStorePassword=changeit -Ddeploy.pass=hunter2")
	needs := func(library string) {
		w.write("pom.xml", `<project><modelVersion>4.0.0</modelVersion><groupId>corp</groupId><artifactId>app</artifactId><version>1</version>
			<dependencies><dependency><groupId>corp</groupId><artifactId>`+library+`</artifactId><version>1</version></dependency></dependencies></project>`)
	}
	const build = "rm -rf target; mvn -B -q -Dmaven.compiler.release=11 org.apache.maven.plugins:maven-compiler-plugin:" + plugin + ":compile"
	needs("one")
	w.slowly("sh", "-ec", build).ok()
	needs("two")
	w.leavesAlone("~/.m2", func() { w.slowly(confined("sh", "-ec", build)...).ok().omits("cordon:") })
	w.slowly(confined("sh", "-ec", build+" --offline")...).ok()
	require.FileExists(t, w.path("target/classes/App.class"))
	require.Equal(t, []int{1, 1}, []int{c.downloads("plugin-" + plugin + ".jar"), c.downloads("two-1.jar")})
	w.holdsNoSecret()
}

// The wrapper is Gradle's own. What it downloads is a small launcher, in place of 130 MB.
func TestGradleWrapperDownloadsItsDistribution(t *testing.T) {
	t.Parallel()
	w, c, store := newWorld(t).javaProject()
	jars, _ := filepath.Glob(lab.Tools + "/conda/share/gradle-*/lib/plugins/gradle-wrapper-main-*.jar")
	if len(jars) == 0 {
		skip(t, "Gradle; `make tools` installs it")
	}
	outer, err := zip.OpenReader(jars[0])
	require.NoError(t, err)
	defer outer.Close()
	wrapper, err := fs.ReadFile(outer, "gradle-wrapper.jar")
	require.NoError(t, err)
	w.write("gradle/wrapper/gradle-wrapper.jar", string(wrapper))
	w.script("gradlew", "exec java -cp gradle/wrapper/gradle-wrapper.jar org.gradle.wrapper.GradleWrapperMain")
	w.write("~/GradleMain.java", `package org.gradle.launcher; public class GradleMain { public static void main(String[] a) { System.out.println("built"); } }`)
	w.sh("javac ~/GradleMain.java").ok()
	launcher := packedZip(map[string]string{"org/gradle/launcher/GradleMain.class": w.read("~/GradleMain.class")})
	c.serve("/gradle/", "application/zip", packedZip(map[string]string{"g/": "", "g/lib/": "", "g/bin/": "", "g/bin/gradle": "", "g/lib/gradle-launcher-1.jar": launcher}))
	w.write("~/.gradle/gradle.properties", gradleAtCompany(c, store))
	pin := func(name string) {
		w.write("gradle/wrapper/gradle-wrapper.properties", "distributionUrl="+companyURL+"/gradle/"+name)
	}

	pin("old.zip")
	w.sh("./gradlew").ok().says("Downloading", "built")
	w.leavesAlone("~/.gradle", func() {
		w.inside("./gradlew").prints("built\n")
		pin("new.zip")
		w.inside("./gradlew").ok().says("Downloading", "built")
		w.inside("./gradlew").prints("built\n")
	})
	w.holdsNoSecret()
}

func gradleAtCompany(c *company, trustStore string) string {
	return "systemProp.https.proxyHost=127.0.0.1\nsystemProp.https.proxyPort=" + c.proxyPort + "\nsystemProp.javax.net.ssl.trustStore=" + trustStore +
		"\nsystemProp.javax.net.ssl.trustStorePassword=changeit\ncorpLogin=hunter2\n"
}

func TestGradleBuildsWithTheUsersMirror(t *testing.T) {
	t.Parallel()
	w, c, store := newWorld(t).javaProject()
	gradle, err := filepath.EvalSymlinks(w.needInstalled(lab.Tools + "/conda/bin/gradle"))
	require.NoError(t, err)
	w = w.onPath(filepath.Dir(gradle))
	w.write("~/.gradle/gradle.properties", gradleAtCompany(c, store))
	w.write("~/.gradle/init.d/mirror.gradle", "allprojects { repositories { maven { url = '"+companyURL+"/maven' } } }\n")
	w.write("~/.gradle/init.d/publish.gradle", "ext.password = 'hunter2'\n")
	w.mkdir("~/.gradle/caches/modules-2")
	w.write("settings.gradle", "")
	w.write("build.gradle", "plugins { id 'java' }\ndependencies { implementation 'corp:one:1' }\n")
	w.leavesAlone("~/.gradle", func() {
		w.slowly(confined("sh", "-ec", "gradle -q compileJava; ! grep -r hunter2 ~/.gradle/init.d")...).ok().omits("cordon:")
	})
	require.Equal(t, 1, c.downloads("one-1.jar"))
	require.FileExists(t, w.path("build/classes/java/main/App.class"))
}

func TestMacOSJavaFindsTheGatewayAndItsHome(t *testing.T) {
	onMacOS(t, func(w *world) {
		needPrograms(t, "mvn")
		w, c, store := w.javaProject()
		c.mavenFile("corp/parent/1/parent-1.pom", strings.Replace(mavenPOM("corp", "parent", "1"), "</version>", "</version><packaging>pom</packaging>", 1))
		w.write("~/.m2/settings.xml", "<settings><mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>"+companyURL+"/maven</url></mirror></mirrors></settings>")
		w.write("pom.xml", "<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent><groupId>corp</groupId><artifactId>parent</artifactId><version>1</version></parent></project>")
		w.with("MAVEN_OPTS=-Djavax.net.ssl.trustStore=" + store + " -Djavax.net.ssl.trustStorePassword=changeit").slowly(confined("mvn", "-B", "-q", "validate")...).ok()
		require.Equal(t, 1, c.downloads("parent-1.pom"))
	})
}
