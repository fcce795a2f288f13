package identity

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/blacktop/go-macho"
	"github.com/stretchr/testify/require"
)

func signaturesOf(data []byte) []Signature {
	return readSignatures(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

// requireAgreement compares the small reader with the whole library.
func requireAgreement(t *testing.T, data []byte, s Signature) {
	file, err := macho.NewFile(bytes.NewReader(data))
	require.NoError(t, err)
	directory := file.CodeSignature().CodeDirectories[0]
	require.Equal(t, []string{directory.ID, directory.TeamID, directory.CDHash[:40]}, []string{s.Identifier, s.Team, s.CDHash})
}

// codesignAccepts stands in for the verifier, and returns a function that lists its runs.
func (m *machine) codesignAccepts(text string) func() []string {
	m.script("codesign", `echo "$*" >> "$0.log"; grep -q '`+text+`' "$5"`)
	return func() []string {
		log, _ := os.ReadFile(m.at("codesign.log"))
		return strings.FieldsFunc(string(log), func(r rune) bool { return r == '\n' })
	}
}

func TestProgramsThatGoBuilds(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	runs := m.codesignAccepts("")
	adHoc, unsigned := goProgram(t, "arm64"), goProgram(t, "amd64")

	b := m.requireExactOnly(m.write("versions/1.0", string(adHoc)), "no signature that codesign verifies")
	require.Equal(t, AdHoc, b.Signer.Class)
	requireAgreement(t, adHoc, b.Chain[0].Signatures[0])
	both := append(b.Chain[0].Signatures, Signature{Architecture: "x86_64", Claims: Claims{Class: Unsigned}})

	b = m.requireExactOnly(m.write("versions/1.1", string(unsigned)), "no signature that codesign verifies")
	require.Equal(t, both[1:], b.Chain[0].Signatures)
	for _, wide := range []bool{false, true} {
		b = m.requireExactOnly(m.write("versions/1.2", string(fat(wide, adHoc, unsigned))), "no signature that codesign verifies")
		require.Equal(t, both, b.Chain[0].Signatures)
		require.Equal(t, Mixed, b.Signer.Class)
		require.Equal(t, b, m.inspect(b.Path), "from the cache")
	}
	require.Empty(t, runs())
}

func TestSignedFixture(t *testing.T) {
	s := vendorSigning("")
	data := s.program(t)
	got := signaturesOf(data)[0]
	requireAgreement(t, data, got)
	require.Equal(t, Claims{DeveloperID, "com.example.tool", "TEAM123456", "Example (TEAM123456)", got.Requirement}, got.Claims)
	for _, part := range []string{`identifier "com.example.tool"`, "anchor apple generic", "leaf[subject.OU]", `"TEAM123456"`} {
		require.Contains(t, got.Requirement, part)
	}
	s.purpose = appleExtension(1, 12)
	require.Equal(t, Development, signaturesOf(s.program(t))[0].Class)
	s.purpose = appleExtension(99)
	require.Equal(t, OtherCertificate, signaturesOf(s.program(t))[0].Class)
	for size := range len(data) {
		require.Equal(t, Damaged, signaturesOf(data[:size])[0].Class, size)
	}
}

func TestSignerIsVerifiedAndNeverBelieved(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	install := func(name string, s signing) string { return m.write(name, string(s.program(t))) }
	first := install("versions/1.0", vendorSigning("genuine"))
	m.requireExactOnly(first, "codesign") // there is none yet
	runs := m.codesignAccepts("genuine")
	require.Equal(t, Group{Kind: BySigner, Name: "com.example.tool TEAM123456", Track: Stable}, m.approve(first))
	require.Regexp(t, `^  signed by +Example \(TEAM123456\).*verified by codesign`, m.card(first))
	require.Equal(t, []string{`--verify --strict --all-architectures -R=anchor apple generic and identifier "com.example.tool"` +
		` and certificate 1[field.1.2.840.113635.100.6.2.6] exists and certificate leaf[field.1.2.840.113635.100.6.1.13] exists` +
		` and certificate leaf[subject.OU] = "TEAM123456" ` + first}, runs(), "once, with our own requirement")

	intel := vendorSigning("genuine tool-cli/1.2 ")
	intel.cpu = amd64
	require.True(t, m.approved(install("versions/1.1", vendorSigning("genuine update"))))
	require.True(t, m.approved(m.write("elsewhere", string(fat(false, intel.program(t), vendorSigning("").program(t))))))
	require.False(t, m.approved(install("versions/1.2-beta", vendorSigning("genuine"))))

	otherTeam, otherProgram, development := vendorSigning("genuine"), vendorSigning("genuine"), vendorSigning("genuine")
	otherTeam.team, otherProgram.identifier, development.purpose = "OTHER00000", "com.example.other", appleExtension(1, 12)
	for _, s := range []signing{vendorSigning("forged"), otherTeam, otherProgram, development} {
		m.requireExactOnly(install("versions/1.0", s), "codesign")
		require.False(t, m.approved(first))
		require.Regexp(t, `^  signed by +NOT VERIFIED(?s:.*)WARNING: signer`, m.card(first))
	}
	require.NoError(t, m.Dirs.MarkWritable(m.at("versions")))
	m.requireExactOnly(m.at("versions/1.1"), "a sandbox could have")
}

func TestFileSwappedWhileCodesignRuns(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	path := m.write("versions/1.0", string(vendorSigning("").program(t)))
	m.script("codesign", `cp "$5" "$5.new" && mv "$5.new" "$5"`)
	require.False(t, m.inspect(path).Signer.Verified)
	m.script("codesign", "true")
	require.True(t, m.inspect(path).Signer.Verified)
}

func TestDiffCallsOutSignerAndRequirement(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	s := vendorSigning("one")
	path := m.write("tool", string(s.program(t)))
	require.NoError(t, m.Review(m.report(path)))
	m.write("tool", string(vendorSigning("two").program(t)))
	require.NotContains(t, strings.Join(m.changes(path), "\n"), "WARNING")
	s.team = "OTHER00000"
	changes := m.changes(m.write("tool", string(s.program(t))))
	require.Regexp(t, "WARNING: signer: .*TEAM123456.* -> .*OTHER00000", changes[0])
	require.Regexp(t, "WARNING: requirement: .*TEAM123456.* -> .*OTHER00000", changes[1])
}

func FuzzSignatures(f *testing.F) {
	signed := vendorSigning("").program(f)
	f.Add(signed)
	f.Add(fat(false, signed, signed))
	f.Add(fat(true, signed))
	f.Fuzz(func(t *testing.T, data []byte) {
		signatures := signaturesOf(data)
		require.NotEmpty(t, signatures)
		for _, s := range signatures {
			require.Equal(t, s.Class == Unsigned || s.Class == Damaged && s.CDHash == "", len(s.CDHash) != 40)
		}
	})
}
