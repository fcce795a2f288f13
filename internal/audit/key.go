package audit

import (
	"bytes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"filippo.io/age"
	"golang.org/x/crypto/chacha20poly1305"

	"cordon/internal/host"
	"cordon/internal/voice"
)

const (
	maxKeyFile = 64 << 10
	// publicKeyLine is as age-keygen writes it. Writers read only this line, so
	// the user may keep the secret one elsewhere.
	publicKeyLine = "# public key: "
)

var errNoKey = errors.New("the log's key is missing")

func (l Log) createKey() error {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	return host.WriteFile(l.Key, fmt.Appendf(nil, publicKeyLine+"%s\n%s\n", identity.Recipient(), identity), 0o600)
}

// recipient fails when the key is gone, rather than write what nobody can read.
func (l Log) recipient() (age.Recipient, error) {
	text, err := host.ReadFile(l.Key, maxKeyFile)
	if errors.Is(err, fs.ErrNotExist) {
		err = errNoKey
	} else if err == nil {
		_, rest, _ := strings.Cut(string(text), publicKeyLine)
		public, _, _ := strings.Cut(rest, "\n")
		if recipient, err := age.ParseX25519Recipient(strings.TrimSpace(public)); err == nil {
			return recipient, nil
		}
		err = errors.New("the log's key file names no public key")
	} else {
		return nil, err
	}
	return nil, voice.Advise(err, "put "+l.Key+" back, or "+restartFix)
}

func (l Log) identities() ([]age.Identity, error) {
	const fix = "name the file that holds the secret key with --key; if it is lost, " + restartFix
	text, err := host.ReadFile(l.Key, maxKeyFile)
	if err != nil {
		return nil, voice.Advise(fmt.Errorf("cannot read the log's key: %w", err), fix)
	}
	identities, err := age.ParseIdentities(bytes.NewReader(text))
	if err != nil { // not repeated, since it may quote the key
		return nil, voice.Advise(fmt.Errorf("%s holds no valid secret key", l.Key), fix)
	}
	return identities, nil
}

// sealer encrypts one writer's records with a key of its own. age protects that
// key, since an age file for each record would cost 0.2 ms and 200 bytes.
type sealer struct {
	log      Log
	id       string
	key      [chacha20poly1305.KeySize]byte
	aead     cipher.AEAD
	envelope []byte
	logID    string             // of the log last written to
	sent     map[Journal]uint64 // the segment that last got the envelope
}

func newSealer(l Log) (s *sealer, err error) {
	s = &sealer{log: l, id: randomID()}
	rand.Read(s.key[:])
	if s.aead, err = chacha20poly1305.New(s.key[:]); err != nil {
		return nil, err
	}
	return s, s.wrap()
}

func randomID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func (s *sealer) wrap() error {
	recipient, err := s.log.recipient()
	if err != nil {
		return err
	}
	var envelope bytes.Buffer
	w, err := age.Encrypt(&envelope, recipient)
	if err != nil {
		return err
	}
	_, err = w.Write(s.key[:])
	if err := errors.Join(err, w.Close()); err != nil {
		return err
	}
	s.envelope, s.sent = envelope.Bytes(), map[Journal]uint64{}
	return nil
}

// envelopeFor returns nil if the segment has the envelope already. Every segment
// gets its own copy, so that it stays readable when older ones are rotated out.
func (s *sealer) envelopeFor(a anchor) ([]byte, error) {
	if s.logID != "" && s.logID != a.id { // restarted, perhaps with another key
		if err := s.wrap(); err != nil {
			return nil, err
		}
	}
	if s.sent[a.journal] == a.segment {
		return nil, nil
	}
	return s.envelope, nil
}

func (s *sealer) wrote(a anchor) { s.logID, s.sent[a.journal] = a.id, a.segment }

// seal takes a random nonce, since a record's number is used again after a failed write.
func (s *sealer) seal(j Journal, r record, plain []byte) []byte {
	nonce := make([]byte, chacha20poly1305.NonceSize, chacha20poly1305.NonceSize+len(plain)+chacha20poly1305.Overhead)
	rand.Read(nonce)
	return s.aead.Seal(nonce, nonce, plain, r.place(j))
}

// place is authenticated with a record, which therefore does not open once it
// has been renumbered or redated, even in a chain that was computed afresh.
func (r record) place(j Journal) []byte {
	place := strconv.AppendUint([]byte(string(j)+" "+r.writer+" "), r.seq, 10)
	return strconv.AppendInt(append(place, ' '), r.time.UnixMicro(), 10)
}

// writerKey is a writer's key as a reader has it. It is unwrapped on first use,
// which spares the cost for launches that a filter leaves out.
type writerKey struct {
	envelope []byte
	aead     cipher.AEAD
}

func (k *writerKey) open(identities []age.Identity, j Journal, r record) (plain []byte, ok bool) {
	if k.envelope != nil {
		if file, err := age.Decrypt(bytes.NewReader(k.envelope), identities...); err == nil {
			if key, err := io.ReadAll(file); err == nil {
				k.aead, _ = chacha20poly1305.New(key)
			}
		}
		k.envelope = nil
	}
	const n = chacha20poly1305.NonceSize
	if k.aead == nil || len(r.sealed) < n {
		return nil, false
	}
	plain, err := k.aead.Open(nil, r.sealed[:n], r.sealed[n:], r.place(j))
	return plain, err == nil
}
