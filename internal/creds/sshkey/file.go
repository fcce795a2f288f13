package sshkey

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const maxFileSize = 64 << 10

// file is a key on disk.
type file struct {
	path      string
	public    ssh.PublicKey
	private   []byte // nil if only the public half is there
	encrypted bool
	// exposed says that a sandbox could have written it. Its public half is then
	// only a claim, which must not pick a key of the user's agent.
	exposed bool
}

// read refuses a path that a sandbox could have pointed at another key.
func read(dirs host.Dirs, path string) (data []byte, exposed bool, err error) {
	place, err := new(host.Resolver).Resolve(path)
	if err != nil {
		return nil, false, err
	}
	if dirs.Steerable(place) {
		return nil, false, voice.Advise(fmt.Errorf("%s leads through a link that a sandbox could have made", dirs.Short(path)), "name the key's own file")
	}
	top := ""
	for dir := range policy.Upward(place.Path) {
		if !dirs.WasWritable(dir) {
			break
		}
		top = dir
	}
	if top == "" || top == place.Path {
		data, err = host.ReadFile(place.Path, maxFileSize)
	} else {
		data, err = host.ReadIn(top, place.Path[len(top)+1:], maxFileSize)
	}
	return data, top != "", err
}

func readPublic(dirs host.Dirs, path string) ssh.PublicKey {
	data, _, _ := read(dirs, path)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return key
}

// readFile does not load the private key, which takes long for RSA.
func readFile(dirs host.Dirs, path string) (f file, err error) {
	path = Canonical(path)
	data, exposed, err := read(dirs, path)
	if host.Absent(err) {
		if data, exposed, err = read(dirs, path+".pub"); host.Absent(err) {
			err = voice.Advise(fmt.Errorf("%s does not exist", dirs.Short(path)), "check the name, or make a key with ssh-keygen")
		}
	}
	if err != nil {
		return f, err
	}
	f = file{path: path, exposed: exposed}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	block, _ := pem.Decode(data)
	switch {
	case block == nil:
		var options []string
		if f.public, _, options, _, err = ssh.ParseAuthorizedKey(data); len(options) > 0 {
			err = errors.New("a line of known_hosts or authorized_keys")
		}
	case block.Type == "OPENSSH PRIVATE KEY":
		var head struct {
			Cipher, KDF, KDFOptions string
			Count                   uint32
			Public                  []byte
			Rest                    []byte `ssh:"rest"`
		}
		if err = ssh.Unmarshal(bytes.TrimPrefix(block.Bytes, []byte("openssh-key-v1\x00")), &head); err == nil {
			f.public, err = ssh.ParsePublicKey(head.Public)
		}
		f.private, f.encrypted = data, head.Cipher != "none"
	case strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED") || block.Type == "ENCRYPTED PRIVATE KEY":
		f.private, f.encrypted, f.public = data, true, readPublic(dirs, path+".pub")
		f.exposed = f.exposed || !dirs.Untouched(path+".pub")
		if f.public == nil {
			return f, voice.Advise(fmt.Errorf("%s has no public key beside it", dirs.Short(path)), "ssh-keygen -y -f "+voice.Word(path)+" > "+voice.Word(path+".pub"))
		}
	default:
		var signer ssh.Signer
		if signer, err = ssh.ParsePrivateKey(data); err == nil {
			f.private, f.public = data, signer.PublicKey()
		}
	}
	if err != nil {
		// The library's reason could quote the file.
		return f, voice.Advise(errors.New(dirs.Short(path)+" is not an ssh key"), "name a key's file, or a fingerprint that `ssh-add -l` prints")
	}
	f.public = plain(f.public)
	return f, nil
}

// Canonical returns the one name of a key's files: that of its private half.
func Canonical(name string) string {
	if !filepath.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(strings.TrimSuffix(name, "-cert.pub"), ".pub")
}

// OneKey reports whether two blobs are one key, with or without a certificate.
func OneKey(a, b []byte) bool {
	keyA, errA := ssh.ParsePublicKey(a)
	keyB, errB := ssh.ParsePublicKey(b)
	return errA == nil && errB == nil && same(plain(keyA), plain(keyB))
}

func plain(key ssh.PublicKey) ssh.PublicKey {
	if cert, ok := key.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}

func same(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
