// Package secret finds private keys and tokens of well-known formats in text.
// It knows formats, not entropy, and leaves placeholders and examples alone.
package secret

import (
	"iter"
	"strings"
)

// Match is a secret, by where it is. Text must never be shown.
type Match struct {
	Kind string // with its article, as in "a GitHub token"
	Text string
	At   int
}

const (
	digits = "0123456789"
	hex    = digits + "abcdef"
	upper  = digits + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alnum  = upper + "abcdefghijklmnopqrstuvwxyz"
	url64  = alnum + "-_"
	base64 = alnum + "+/="
)

// format is a prefix, then from least to most characters of an alphabet.
type format struct {
	kind, prefix, alphabet string
	least, most            int
}

const unlimited = 1 << 30

var formats = [...]format{
	{"an AWS access key", "AKIA", upper, 16, 16},
	{"an AWS access key", "ASIA", upper, 16, 16},
	{"a GitHub token", "ghp_", alnum, 36, 255},
	{"a GitHub token", "gho_", alnum, 36, 255},
	{"a GitHub token", "ghu_", alnum, 36, 255},
	{"a GitHub token", "ghs_", alnum, 36, 255},
	{"a GitHub token", "ghr_", alnum, 36, 255},
	{"a GitHub token", "github_pat_", alnum + "_", 60, 255},
	{"a GitLab token", "glpat-", url64, 20, 255},
	{"a GitLab token", "glrt-", url64, 20, 255},
	{"an Anthropic key", "sk-ant-", url64, 40, 255},
	{"an OpenAI key", "sk-proj-", url64, 40, 255},
	{"an OpenAI key", "sk-svcacct-", url64, 40, 255},
	{"an OpenAI key", "sk-", alnum, 48, 48},
	{"a Stripe key", "sk_live_", alnum, 24, 255},
	{"a Stripe key", "rk_live_", alnum, 24, 255},
	{"a Slack token", "xoxb-", alnum + "-", 30, 255},
	{"a Slack token", "xoxp-", alnum + "-", 30, 255},
	{"a Slack token", "xapp-", alnum + "-", 30, 255},
	{"a Slack webhook", "hooks.slack.com/services/", alnum + "/", 40, 80},
	{"a Google API key", "AIza", url64, 35, 35},
	{"a Google OAuth secret", "GOCSPX-", url64, 28, 28},
	{"a Google access token", "ya29.", url64, 50, unlimited},
	{"an npm token", "npm_", alnum, 36, 36},
	{"a PyPI token", "pypi-AgE", url64, 50, unlimited},
	{"a RubyGems key", "rubygems_", hex, 48, 48},
	{"a Docker token", "dckr_pat_", url64, 27, 64},
	{"a Hugging Face token", "hf_", alnum, 34, 34},
	{"a SendGrid key", "SG.", url64 + ".", 66, 67},
	{"a DigitalOcean token", "dop_v1_", hex, 64, 64},
	{"a Shopify token", "shpat_", hex, 32, 32},
	{"a Vault token", "hvs.", url64, 24, unlimited},
	{"a Tailscale key", "tskey-", alnum + "-", 30, 255},
	{"a Databricks token", "dapi", hex, 32, 32},
	{"a Linear key", "lin_api_", alnum, 40, 40},
	{"an Azure storage key", "AccountKey=", base64, 88, 88},
	{"an age key", "AGE-SECRET-KEY-1", upper, 58, 58},
}

// All yields the secrets in text, in order.
func All(text string) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		const shortest = 20
		for at := 0; at+shortest <= len(text); {
			m := matchAt(text[at:])
			if m.Text != "" {
				if m.At = at; !yield(m) {
					return
				}
			}
			// A secret starts a word, or follows an escape such as \n.
			start := at
			for at += len(m.Text); at < len(text) && isAlnum(text[at]); at++ {
				if at == start && at > 0 && text[at-1] == '\\' {
					break
				}
			}
			for at++; at < len(text) && !isAlnum(text[at]); at++ {
			}
		}
	}
}

func isAlnum(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' }

func matchAt(text string) Match {
	switch text[0] {
	case 'B':
		return privateKey(text)
	case 'P':
		return puttyKey(text)
	case 'a':
		return awsSecret(text, "aws_secret_access_key")
	case 'A':
		if m := awsSecret(text, "AWS_SECRET_ACCESS_KEY"); m.Text != "" {
			return m
		}
	}
	for i := range formats {
		f := &formats[i]
		if f.prefix[0] != text[0] || !strings.HasPrefix(text, f.prefix) {
			continue
		}
		body := span(text[len(f.prefix):], f.alphabet)
		if len(body) >= f.least && len(body) <= f.most && !placeholder(body) {
			return Match{Kind: f.kind, Text: text[:len(f.prefix)+len(body)]}
		}
	}
	return Match{}
}

// span returns the start of text that is in alphabet. Its bound keeps a scan linear.
func span(text, alphabet string) string {
	text = text[:min(len(text), 512)]
	return text[:len(text)-len(strings.TrimLeft(text, alphabet))]
}

func awsSecret(text, name string) Match {
	rest, ok := strings.CutPrefix(text, name)
	if !ok {
		return Match{}
	}
	rest = rest[len(span(rest, " \t=:\"'")):]
	if body := span(rest, base64); len(body) == 40 && !placeholder(body) {
		return Match{Kind: "an AWS secret key", Text: text[:len(text)-len(rest)+len(body)]}
	}
	return Match{}
}

// privateKey wants key material after the PEM header, which code often names alone.
func privateKey(text string) Match {
	if !strings.HasPrefix(text, "BEGIN ") {
		return Match{}
	}
	if label := span(text, upper+" "); strings.Contains(label, " PRIVATE KEY") {
		return keyMaterial(text, len(label))
	}
	return Match{}
}

func puttyKey(text string) Match {
	const header = "Private-Lines: "
	if !strings.HasPrefix(text, header) {
		return Match{}
	}
	return keyMaterial(text, len(header))
}

// keyMaterial looks for full lines of base64 soon after a header. It takes in
// several, since the first lines of two keys can be the same.
func keyMaterial(text string, from int) Match {
	const lineLength, gap, enough = 40, 160, 400
	end := 0
	for at := from; at < min(len(text), max(from, end)+gap) && end < enough && !strings.HasPrefix(text[at:], "-END "); at++ {
		line := span(text[at:], base64)
		if len(line) >= lineLength && (end > 0 || !placeholder(line)) {
			end = at + len(line)
		}
		at += len(line)
	}
	return Match{Kind: "a private key", Text: text[:end]}
}

// placeholder recognises what people write where a secret would go.
func placeholder(body string) bool {
	lower := strings.ToLower(body)
	for word := range strings.FieldsSeq("example xxxxx your placeholder dummy redacted changeme sample 1234567890 abcdefghij 0000000000 notreal fake") {
		if strings.Contains(lower, word) {
			return true
		}
	}
	var seen [256]bool
	distinct := 0
	for i := range len(body) {
		if !seen[body[i]] {
			seen[body[i]] = true
			distinct++
		}
	}
	// Words joined by dashes, as in a name that merely starts like a token.
	prose := strings.Trim(body, "abcdefghijklmnopqrstuvwxyz-_.") == ""
	return distinct < 7 || prose
}

// New returns the first secret in text that none of the older texts holds.
func New(text string, older ...string) (Match, bool) {
	var known map[string]bool
	for m := range All(text) {
		if known == nil {
			known = map[string]bool{}
			for _, old := range older {
				for m := range All(old) {
					known[m.Text] = true
				}
			}
		}
		if !known[m.Text] {
			return m, true
		}
	}
	return Match{}, false
}

// Redact replaces each secret in text.
func Redact(text string) string {
	var out strings.Builder
	done := 0
	for m := range All(text) {
		out.WriteString(text[done:m.At] + "[secret]")
		done = m.At + len(m.Text)
	}
	return out.String() + text[done:]
}
