package linuxnet

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"cordon/internal/plan"
	"cordon/render"
)

const (
	reg         = unix.NFT_REG_1
	statusDNAT  = 1 << 5 // IPS_DST_NAT
	flagsRSTACK = 0x14
)

// encodeRule produces the expressions that nft makes of the rule's text.
func encodeRule(rule render.Rule) ([]expr.Any, error) {
	var exprs []expr.Any
	for _, term := range rule {
		encoded := encodeTerm(term)
		if encoded == nil {
			return nil, fmt.Errorf("no netlink encoding for %q", term)
		}
		exprs = append(exprs, encoded...)
	}
	return exprs, nil
}

func encodeTerm(term render.Term) []expr.Any {
	switch t := term.(type) {
	case render.Addr:
		return matchRange(t)
	case render.Proto:
		return matchProto(plan.Proto(t))
	case render.Port:
		return []expr.Any{loadPort(reg, render.To), equal(bigEndian(uint16(t))...)}
	case render.In:
		return append(loadTriple(t.V6, render.To), &expr.Lookup{SourceRegister: reg, SetName: t.Set})
	case render.Record:
		return append(loadTriple(t.V6, t.Side), &expr.Dynset{SrcRegKey: reg, SetName: t.Set, Operation: unix.NFT_DYNSET_OP_ADD})
	case render.Goto:
		return []expr.Any{&expr.Verdict{Kind: expr.VerdictGoto, Chain: string(t)}}
	case render.Jump:
		return []expr.Any{&expr.Verdict{Kind: expr.VerdictJump, Chain: string(t)}}
	case render.Redirect:
		return []expr.Any{&expr.Immediate{Register: reg, Data: bigEndian(uint16(t))}, &expr.Redir{RegisterProtoMin: reg, Flags: unix.NF_NAT_RANGE_PROTO_SPECIFIED}}
	case render.MovePort:
		return []expr.Any{&expr.Immediate{Register: reg, Data: bigEndian(uint16(t))}, &expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_INET, RegProtoMin: reg, Specified: true}}
	case render.Dispatch:
		return []expr.Any{
			&expr.Socket{Key: expr.SocketKeyCgroupv2, Level: t.Level, Register: reg},
			&expr.Lookup{SourceRegister: reg, SetName: t.Map, IsDestRegSet: true, DestRegister: unix.NFT_REG_VERDICT},
		}
	case render.Marked:
		return []expr.Any{&expr.Ct{Register: reg, Key: expr.CtKeyMARK}, equal(native(render.MarkBase | uint32(t))...)}
	case render.Mark:
		return setConnection(expr.CtKeyMARK, native(render.MarkBase|uint32(t)))
	case render.Zone:
		return setConnection(expr.CtKeyZONE, binary.NativeEndian.AppendUint16(nil, uint16(t)))
	case render.Word:
		return encodeWord(t)
	}
	return nil
}

func encodeWord(word render.Word) []expr.Any {
	switch word {
	case render.Reply:
		return []expr.Any{&expr.Ct{Register: reg, Key: expr.CtKeyDIRECTION}, equal(1)}
	case render.AnyMark:
		return []expr.Any{&expr.Ct{Register: reg, Key: expr.CtKeyMARK}, mask(native(0xffff0000)...), equal(native(render.MarkBase)...)}
	case render.FromLoopback:
		return []expr.Any{&expr.Meta{Key: expr.MetaKeyIIF, Register: reg}, equal(native(loopbackIndex)...)}
	case render.ToLoopback:
		return []expr.Any{&expr.Meta{Key: expr.MetaKeyOIF, Register: reg}, equal(native(loopbackIndex)...)}
	case render.New:
		return anyBit(expr.CtKeySTATE, expr.CtStateBitNEW)
	case render.Established:
		return anyBit(expr.CtKeySTATE, expr.CtStateBitESTABLISHED)
	case render.Related:
		return anyBit(expr.CtKeySTATE, expr.CtStateBitRELATED)
	case render.Invalid:
		return anyBit(expr.CtKeySTATE, expr.CtStateBitINVALID)
	case render.Drop:
		return []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}}
	case render.Steered:
		return anyBit(expr.CtKeySTATUS, statusDNAT)
	case render.ClosedPort:
		return append(matchProto(plan.TCP),
			loadTransport(reg, 13, 1), mask(flagsRSTACK), equal(flagsRSTACK),
			loadTransport(reg, 4, 4), equal(0, 0, 0, 0))
	case render.Accept:
		return []expr.Any{&expr.Verdict{Kind: expr.VerdictAccept}}
	case render.Return:
		return []expr.Any{&expr.Verdict{Kind: expr.VerdictReturn}}
	case render.Reset:
		return []expr.Any{&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}}
	case render.Reject:
		return []expr.Any{&expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_PORT_UNREACH}}
	}
	return nil
}

func bigEndian(port uint16) []byte { return binary.BigEndian.AppendUint16(nil, port) }

func native(n uint32) []byte { return binary.NativeEndian.AppendUint32(nil, n) }

func setConnection(key expr.CtKey, value []byte) []expr.Any {
	return []expr.Any{&expr.Immediate{Register: reg, Data: value}, &expr.Ct{Register: reg, Key: key, SourceRegister: true}}
}

func equal(data ...byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: reg, Data: data} }

func mask(bits ...byte) expr.Any {
	return &expr.Bitwise{SourceRegister: reg, DestRegister: reg, Len: uint32(len(bits)), Mask: bits, Xor: make([]byte, len(bits))}
}

func anyBit(key expr.CtKey, bits uint32) []expr.Any {
	return []expr.Any{
		&expr.Ct{Register: reg, Key: key},
		mask(native(bits)...),
		&expr.Cmp{Op: expr.CmpOpNeq, Register: reg, Data: make([]byte, 4)},
	}
}

func matchProto(proto plan.Proto) []expr.Any {
	return []expr.Any{&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: reg}, equal(byte(proto))}
}

func matchRange(a render.Addr) []expr.Any {
	addr := a.Range.Addr()
	exprs := loadAddr(addr.Is6(), a.Side)
	if !a.Range.IsSingleIP() {
		exprs = append(exprs, mask(net.CIDRMask(a.Range.Bits(), addr.BitLen())...))
	}
	return append(exprs, equal(addr.AsSlice()...))
}

// loadAddr checks the family first, since an inet table sees both.
func loadAddr(v6 bool, side render.Side) []expr.Any {
	family, offset, size := byte(unix.NFPROTO_IPV4), uint32(12), uint32(4)
	if v6 {
		family, offset, size = unix.NFPROTO_IPV6, 8, 16
	}
	if side == render.To {
		offset += size
	}
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: reg}, equal(family),
		&expr.Payload{DestRegister: reg, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: size},
	}
}

func loadTransport(register, offset, size uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: size}
}

func loadPort(register uint32, side render.Side) expr.Any {
	if side == render.From {
		return loadTransport(register, 0, 2)
	}
	return loadTransport(register, 2, 2)
}

// loadTriple lays a set's key out in consecutive 32-bit registers.
func loadTriple(v6 bool, side render.Side) []expr.Any {
	next := uint32(unix.NFT_REG32_01)
	if v6 {
		next = unix.NFT_REG32_04
	}
	return append(loadAddr(v6, side), &expr.Meta{Key: expr.MetaKeyL4PROTO, Register: next}, loadPort(next+1, side))
}

func encodeTriple(d plan.Dest) []byte {
	return slices.Concat(d.Range.Addr().AsSlice(), []byte{byte(d.Proto), 0, 0, 0}, bigEndian(d.Port), []byte{0, 0})
}

func decodeTriple(key []byte) (plan.Dest, bool) {
	size := max(len(key)-8, 0)
	addr, ok := netip.AddrFromSlice(key[:size])
	if !ok {
		return plan.Dest{}, false
	}
	return plan.At(addr, plan.Proto(key[size]), binary.BigEndian.Uint16(key[size+4:])), true
}
