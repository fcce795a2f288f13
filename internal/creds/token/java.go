package token

import (
	"crypto/x509"
	"encoding/binary"
	"path/filepath"
	"strconv"
	"strings"

	"cordon/internal/plan"
)

const (
	javaOptions = "JAVA_TOOL_OPTIONS"
	javaStore   = "-Djavax.net.ssl.trustStore"
)

// forJava gives Java, which reads no PEM, a store of its own roots and the
// bundle's. It is JKS without the closing digest, which Java reads only when it is given a password.
func forJava(c *plan.Command, dir string, bundles []string) file {
	stores := []string{"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"}
	if home := c.Getenv("JAVA_HOME"); filepath.IsAbs(home) {
		stores = append(stores, filepath.Join(home, "lib/security/cacerts"))
	}
	options := c.Getenv(javaOptions)
	if _, named, ok := strings.Cut(options, javaStore+"="); ok {
		named, _, _ = strings.Cut(named, " ")
		stores = append(stores, named)
		options += " " + javaStore + "Type=JKS " + javaStore + "Password="
	}
	const name = "roots.jks"
	path := filepath.Join(dir, name)
	if strings.Contains(path, " ") {
		path = `"` + path + `"`
	}
	c.Setenv(javaOptions, strings.TrimSpace(options+" "+javaStore+"="+path))
	sources := append(stores, bundles...)
	return file{name: name, sources: sources, tail: func(der []byte) []byte { return javaEntry(nil, "cordon", der) }, head: func() []byte {
		roots := certificates(sources, forJavaIn)
		store := binary.BigEndian.AppendUint32([]byte("\xfe\xed\xfe\xed\x00\x00\x00\x02"), uint32(len(roots)+1))
		for i, der := range roots {
			store = javaEntry(store, strconv.Itoa(i), der)
		}
		return store
	}}
}

func javaEntry(store []byte, alias string, der []byte) []byte {
	store = append(append(store, 0, 0, 0, 2, 0, byte(len(alias))), alias...) // a trusted certificate
	store = append(append(store, make([]byte, 8)...), "\x00\x05X.509"...)    // its date and its type
	return append(binary.BigEndian.AppendUint32(store, uint32(len(der))), der...)
}

// forJavaIn reads PEM, and both of Java's formats: in a store of roots they lie
// unencrypted. One that is malformed would cost Java the whole store.
func forJavaIn(data []byte) (found [][]byte) {
	take := func(der []byte) bool {
		_, err := x509.ParseCertificate(der)
		if err == nil {
			found = append(found, der)
		}
		return err == nil
	}
	for _, der := range inPEM(data) {
		take(der)
	}
	for at := 0; at < len(data); at++ {
		if n := derLength(data[at:]); n > 0 && at+n <= len(data) && take(data[at:at+n]) {
			at += n - 1
		}
	}
	return found
}
