package sshagent

import (
	"context"
	"encoding/binary"
	"io"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"cordon/internal/creds/sshkey"
)

// The library's server is not used: it takes 16 MiB at a time, parses the keys
// that it is asked to add, and prints what it refuses on the client's terminal.

const (
	maxMessage = 64 << 10

	failure      = 5
	success      = 6
	listRequest  = 11
	listAnswer   = 12
	signRequest  = 13
	extension    = 27
	userAuthType = 50
)

// Serve answers one connection until it ends. process says who is behind it.
func (a *Agent) Serve(conn io.ReadWriter, process string) {
	// Reading goes on beside the answer, so that a question ends when its asker leaves.
	ctx, left := context.WithCancel(context.Background())
	defer left()
	requests := make(chan []byte)
	go func() {
		defer close(requests)
		defer left()
		for request := readFrame(conn); request != nil; request = readFrame(conn) {
			select {
			case requests <- request:
			case <-ctx.Done():
				return
			}
		}
	}()
	s := &session{Agent: a, process: process}
	for request := range requests {
		answer := s.answer(ctx, request)
		if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(answer))), answer...)); err != nil {
			return
		}
	}
}

// readFrame returns nil at the end, and for a length that no request has.
func readFrame(r io.Reader) []byte {
	var size uint32
	if binary.Read(r, binary.BigEndian, &size) != nil || size == 0 || size > maxMessage {
		return nil
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil
	}
	return frame
}

func (s *session) answer(ctx context.Context, request []byte) []byte {
	switch request[0] {
	case listRequest:
		keys := s.list()
		answer := binary.BigEndian.AppendUint32([]byte{listAnswer}, uint32(len(keys)))
		for _, key := range keys {
			answer = append(answer, ssh.Marshal(key)...)
		}
		return answer
	case signRequest:
		var m struct {
			Key, Data []byte
			Flags     uint32
		}
		if ssh.Unmarshal(request[1:], &m) != nil {
			break
		}
		if signature := s.sign(ctx, m.Key, m.Data, agent.SignatureFlags(m.Flags)); signature != nil {
			return ssh.Marshal(struct {
				Signature []byte `sshtype:"14"`
			}{ssh.Marshal(signature)})
		}
	case extension:
		var m struct {
			Name string
			Body []byte `ssh:"rest"`
		}
		if ssh.Unmarshal(request[1:], &m) == nil && m.Name == sshkey.SessionBind && s.bind(m.Body) {
			return []byte{success}
		}
	default:
		s.refuseChange(request[0])
	}
	return []byte{failure}
}

// listed is one entry of the list.
type listed struct {
	Blob    []byte
	Comment string
}

// binding is a server's proof that it takes part in one session.
type binding struct {
	hostKey   ssh.PublicKey
	hostBlob  []byte
	id        []byte
	forwarded bool
	raw       []byte
}

func parseBinding(raw []byte) (binding, bool) {
	var m struct {
		HostKey, ID, Signature []byte
		Forwarded              bool
	}
	var signature ssh.Signature
	if ssh.Unmarshal(raw, &m) != nil || ssh.Unmarshal(m.Signature, &signature) != nil || len(m.ID) == 0 {
		return binding{}, false
	}
	key, err := ssh.ParsePublicKey(m.HostKey)
	return binding{key, m.HostKey, m.ID, m.Forwarded, raw}, err == nil && key.Verify(m.ID, &signature) == nil
}

// login is what ssh has signed in order to log in: RFC 4252, section 7.
type login struct {
	ID                    []byte
	Type                  uint8
	User, Service, Method string
	Signed                bool
	Algorithm             string
	Key                   []byte
	Rest                  []byte `ssh:"rest"`
}

// parseLogin also returns the host key, if the request names one.
func parseLogin(data []byte) (l login, hostKey []byte, ok bool) {
	if ssh.Unmarshal(data, &l) != nil || l.Type != userAuthType || l.Service != "ssh-connection" || !l.Signed {
		return l, nil, false
	}
	if l.Method == "publickey-hostbound-v00@openssh.com" {
		var bound struct{ HostKey []byte }
		err := ssh.Unmarshal(l.Rest, &bound)
		return l, bound.HostKey, err == nil && len(bound.HostKey) > 0
	}
	return l, nil, l.Method == "publickey" && len(l.Rest) == 0
}

// forGit reports whether data is what `ssh-keygen -Y sign -n git` has signed. Its
// start cannot be read as a login's, so no server takes such a signature.
func forGit(data []byte) bool {
	const magic = "SSHSIG"
	var m struct{ Namespace, Reserved, Algorithm, Hash string }
	return len(data) > len(magic) && string(data[:len(magic)]) == magic && ssh.Unmarshal(data[len(magic):], &m) == nil && m.Namespace == "git"
}
