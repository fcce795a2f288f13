package identity

import (
	"bytes"
	"crypto/x509"
	"slices"
)

const (
	tagSequence = 0x30
	tagFirst    = 0xa0 // [0]

	maxNesting      = 32
	maxCertificates = 16
)

// element splits one BER value off. Apple's signatures leave lengths open, which
// encoding/asn1 does not accept. The value is nil if it is malformed.
func element(data span, depth int) (value, body, rest span) {
	if len(data) < 2 || depth > maxNesting {
		return nil, nil, nil
	}
	start, size := uint64(2), uint64(data[1])
	switch {
	case size == 0x80:
		for rest = data[2:]; !bytes.HasPrefix(rest, []byte{0, 0}); {
			if value, _, rest = element(rest, depth+1); value == nil {
				return nil, nil, nil
			}
		}
		end := len(data) - len(rest)
		return data[:end+2], data[2:end], rest[2:]
	case size > 0x84:
		return nil, nil, nil
	case size > 0x80:
		start, size = start+size-0x80, 0
		for _, b := range data.cut(2, start-2) {
			size = size<<8 | uint64(b)
		}
	}
	return data.cut(0, start+size), data.cut(start, size), data.from(start + size)
}

// child returns the body of the first value that has the tag.
func child(data span, tag byte) span {
	for {
		value, body, rest := element(data, 0)
		if value == nil || value[0] == tag {
			return body
		}
		data = rest
	}
}

// signingCertificate returns the one in a CMS message that issued no other.
func signingCertificate(cms span) *x509.Certificate {
	signedData := child(child(child(cms, tagSequence), tagFirst), tagSequence)
	var all []*x509.Certificate
	for rest := child(signedData, tagFirst); len(rest) > 0 && len(all) < maxCertificates; {
		var value span
		value, _, rest = element(rest, 0)
		certificate, err := x509.ParseCertificate(value)
		if err != nil {
			return nil
		}
		all = append(all, certificate)
	}
	for _, c := range all {
		if !slices.ContainsFunc(all, func(other *x509.Certificate) bool { return other != c && bytes.Equal(other.RawIssuer, c.RawSubject) }) {
			return c
		}
	}
	return nil
}

// classOf goes by the extensions with which Apple marks a certificate's purpose.
func classOf(leaf *x509.Certificate) Class {
	for _, extension := range leaf.Extensions {
		switch extension.Id.String() {
		case "1.2.840.113635.100.6.1.13":
			return DeveloperID
		case "1.2.840.113635.100.6.1.2", "1.2.840.113635.100.6.1.12":
			return Development
		}
	}
	return OtherCertificate
}
