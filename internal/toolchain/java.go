package toolchain

import (
	"bytes"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/voice"
)

const trustStoreProperty = "javax.net.ssl.trustStore"

// JavaVariables hold options for Java's programs.
func JavaVariables() []string {
	return []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "JAVA_OPTS", "MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS"}
}

// javaWords splits options at spaces outside quotes, and keeps the quotes.
func javaWords(text string) []string {
	var open rune
	return strings.FieldsFunc(text, func(r rune) bool {
		switch {
		case r == open:
			open = 0
		case open == 0 && (r == '"' || r == '\''):
			open = r
		}
		return open == 0 && strings.ContainsRune(" \t\r\n", r)
	})
}

func unquoted(word string) string { return strings.NewReplacer(`"`, "", "'", "").Replace(word) }

func soundsSecret(text string) bool {
	return slices.ContainsFunc([]string{"pass", "pwd", "secret", "token", "credential", "key", "auth"}, func(word string) bool {
		return strings.Contains(strings.ToLower(text), word)
	})
}

// harmlessProperty takes the trust store's password, which guards only public certificates.
func harmlessProperty(name string) bool {
	if strings.HasPrefix(name, trustStoreProperty) {
		return true
	}
	known := slices.ContainsFunc([]string{"java.", "jdk.", "sun.", "file.", "user.", "https.protocols", "maven.", "org.gradle.", "kotlin.", "android."}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
	// These name places or proxies that a launch does not have.
	outside := has("user.home java.io.tmpdir maven.repo.local", name) || strings.Contains(strings.ToLower(name), "prox")
	// A build's own properties are the usual way to give it credentials.
	return known && !outside && !strings.HasPrefix(name, "org.gradle.project.") && !soundsSecret(name)
}

// HarmlessJavaOptions drops properties that may be secrets or name a proxy, and
// agents, whose files are not inside.
func HarmlessJavaOptions(text string) string {
	return javaOptions(text, func(path string) string { return path })
}

// javaOptions passes the path of the trust store through place.
func javaOptions(text string, place func(string) string) string {
	var kept []string
	words := javaWords(text)
	for i, word := range words {
		plain := unquoted(word)
		name, value, _ := strings.Cut(plain, "=")
		switch property, isProperty := strings.CutPrefix(name, "-D"); {
		case isProperty && property == trustStoreProperty:
			if moved := place(value); moved != value {
				word = javaWord(name + "=" + moved)
			}
		case isProperty && harmlessProperty(property):
		case strings.HasPrefix(plain, "-X"), strings.HasPrefix(plain, "--add-"), strings.HasPrefix(plain, "--enable-"), has("-ea -server", plain):
		case i > 0 && has("--add-opens --add-exports --add-modules --add-reads", words[i-1]):
		default:
			continue
		}
		kept = append(kept, word)
	}
	return strings.Join(kept, " ")
}

func javaWord(word string) string {
	if strings.ContainsAny(word, " \t'") {
		return `"` + word + `"`
	}
	return word
}

// trustStores returns those that variables name.
func trustStores() (paths []string) {
	for _, variable := range JavaVariables() {
		javaOptions(os.Getenv(variable), func(path string) string {
			if filepath.IsAbs(path) {
				paths = append(paths, filepath.Clean(path))
			}
			return path
		})
	}
	return paths
}

// trustStore copies the one that config names.
func (c *copier) trustStore(config, value string) string {
	source := c.named(config, value)
	if c.mayName(config, source, "trust", "cacerts") {
		if data := c.read(source); data != nil {
			return c.put(CertificateDir+"/"+host.Key(source)+".store", data)
		}
	}
	return value
}

func gradleHome(dirs host.Dirs) string { return dirs.EnvDir("GRADLE_USER_HOME", ".gradle") }

func gradleProperties(c *copier, source string, data []byte) (kept []byte) {
	place := func(path string) string { return c.trustStore(source, path) }
	joined := strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(string(data))
	for _, s := range parseSettings([]byte(joined), "=: ") {
		switch name := strings.TrimPrefix(s.key, "systemProp."); {
		case name == trustStoreProperty:
			s.line = s.key + "=" + place(s.value)
		case strings.HasSuffix(name, "jvmargs") && harmlessProperty(name):
			s.line = s.key + "=" + javaOptions(s.line[len(s.head):], place)
		case !harmlessProperty(name):
			continue
		}
		kept = append(kept, WithoutPasswords(s.line)+"\n"...)
	}
	return kept
}

// gradleScripts lists the programs that set up each of the user's builds, and
// may send it to a mirror, by their names in Gradle's folder.
func gradleScripts(dirs host.Dirs) []string {
	names := []string{"init.gradle", "init.gradle.kts"}
	entries, _ := os.ReadDir(gradleHome(dirs) + "/init.d") // most users have none
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".gradle") || strings.HasSuffix(name, ".gradle.kts") {
			names = append(names, "init.d/"+name)
		}
	}
	return names
}

// gradleInitScripts copies those without any sign of a credential, since a program cannot be filtered.
func (c *copier) gradleInitScripts() {
	c.read(gradleHome(c.dirs) + "/init.d")
	for _, name := range gradleScripts(c.dirs) {
		if script := string(c.read(gradleHome(c.dirs) + "/" + name)); script != "" && !soundsSecret(script) && WithoutPasswords(script) == script {
			c.put(".gradle/"+name, []byte(script))
		}
	}
}

// mavenStartup keeps the trust store's options, from what is a shell script.
func mavenStartup(c *copier, source string, data []byte) []byte {
	var options []string
	for _, s := range parseSettings(data, "") {
		for _, word := range strings.Fields(unquoted(s.line)) {
			if i := strings.Index(word, "-D"+trustStoreProperty); i >= 0 {
				options = append(options, word[i:])
			}
		}
	}
	text := javaOptions(strings.Join(options, " "), func(path string) string { return c.trustStore(source, path) })
	return []byte(`MAVEN_OPTS="$MAVEN_OPTS "` + voice.Word(text) + "\n")
}

// maven is the part of settings.xml that says where packages come from. Servers,
// proxies and properties hold passwords, and are not read.
type maven struct {
	XMLName  xml.Name       `xml:"settings"`
	Mirrors  []mavenSource  `xml:"mirrors>mirror"`
	Profiles []mavenProfile `xml:"profiles>profile"`
	Active   []string       `xml:"activeProfiles>activeProfile"`
	Groups   []string       `xml:"pluginGroups>pluginGroup"`
}

type mavenProfile struct {
	ID           string           `xml:"id"`
	Activation   *mavenActivation `xml:"activation"`
	Repositories []mavenSource    `xml:"repositories>repository"`
	Plugins      []mavenSource    `xml:"pluginRepositories>pluginRepository"`
}

type mavenActivation struct {
	ByDefault string `xml:"activeByDefault,omitempty"`
	JDK       string `xml:"jdk,omitempty"`
	Property  *struct {
		Name  string `xml:"name"`
		Value string `xml:"value,omitempty"`
	} `xml:"property"`
}

type mavenSource struct {
	ID        string       `xml:"id"`
	URL       string       `xml:"url"`
	MirrorOf  string       `xml:"mirrorOf,omitempty"`
	Blocked   string       `xml:"blocked,omitempty"`
	Releases  *mavenPolicy `xml:"releases"`
	Snapshots *mavenPolicy `xml:"snapshots"`
}

type mavenPolicy struct {
	Enabled  string `xml:"enabled,omitempty"`
	Update   string `xml:"updatePolicy,omitempty"`
	Checksum string `xml:"checksumPolicy,omitempty"`
}

func xmlDecoder(data []byte) *xml.Decoder {
	// What is kept is ASCII in practice, so any encoding that extends it will do.
	decoder := xml.NewDecoder(bytes.NewReader(bytes.ToValidUTF8(bytes.TrimPrefix(data, []byte(byteOrderMark)), nil)))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	decoder.Strict = false
	return decoder
}

func parseMaven(data []byte) (m maven, err error) {
	err = xmlDecoder(data).Decode(&m)
	return m, err
}

func (m maven) sources() []mavenSource {
	all := slices.Clone(m.Mirrors)
	for _, profile := range m.Profiles {
		all = slices.Concat(all, profile.Repositories, profile.Plugins)
	}
	return all
}

func mavenSettings(_ *copier, source string, data []byte) []byte {
	m, err := parseMaven(data)
	if err != nil {
		return unreadable(source)
	}
	out, _ := xml.MarshalIndent(m, "", "  ") // it holds only strings
	return []byte(WithoutPasswords(string(out)) + "\n")
}
