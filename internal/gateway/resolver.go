package gateway

import (
	"net/netip"

	"golang.org/x/net/dns/dnsmessage"

	"cordon/internal/plan"
	"cordon/internal/policy"
)

const answerTTL = 60

// answer replies to one DNS query from the table alone: nothing that a launch
// asks is ever passed on. Every valid name gets an address, granted or not, so
// that a refusal can name the port too.
func (n *Names) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true}}
	if question, err := parser.Question(); err != nil {
		reply.RCode = dnsmessage.RCodeFormatError
	} else {
		reply.Questions = []dnsmessage.Question{question}
		reply.Answers, reply.RCode = n.records(question)
	}
	packed, _ := reply.Pack() // a name that cannot be repeated gets no reply
	return packed
}

func (n *Names) records(q dnsmessage.Question) ([]dnsmessage.Resource, dnsmessage.RCode) {
	host, err := policy.ParseHost(q.Name.String())
	if err != nil || host.Name == "" || q.Type == dnsmessage.TypePTR {
		return nil, dnsmessage.RCodeNameError
	}
	if q.Type != dnsmessage.TypeA && q.Type != dnsmessage.TypeAAAA {
		return nil, dnsmessage.RCodeSuccess
	}
	v4, v6 := plan.Localhost4(), netip.IPv6Loopback()
	if host.Name != policy.Localhost {
		v4, v6 = n.addresses(n.assign(host.Name, false))
	}
	record := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: answerTTL}}
	if record.Body = (&dnsmessage.AResource{A: v4.As4()}); q.Type == dnsmessage.TypeAAAA {
		record.Body = &dnsmessage.AAAAResource{AAAA: v6.As16()}
	}
	return []dnsmessage.Resource{record}, dnsmessage.RCodeSuccess
}
