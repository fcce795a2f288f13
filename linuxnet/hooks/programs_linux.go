package hooks

import (
	"encoding/binary"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"cordon/internal/plan"
)

// Offsets in the kernel's structures, from linux/bpf.h.
const (
	sockType, sockProtocol, sockState = 8, 12, 72 // struct bpf_sock

	addrIP4, addrIP6, addrPort, addrProtocol = 4, 8, 24, 36 // struct bpf_sock_addr

	skbProtocol, skbIngressIndex, skbSock = 16, 36, 168 // struct __sk_buff
)

// The stack. All addresses are held as IPv6, with IPv4 mapped into it.
const (
	stackKey    = -24 // a key: the other end
	stackProto  = stackKey + 4
	stackPort   = stackKey + 6
	stackAddr   = stackKey + 8
	stackOwn    = -48 // this end: an address, then a port
	stackOwnEnd = stackOwn + 16
	stackTuple  = -88 // a bpf_sock_tuple, and before that a packet's header
	stackNote   = -112
)

const (
	ctx   = asm.R6
	proto = asm.R7
	saved = asm.R8

	loopbackIndex  = 1
	tcpSynSent     = 2
	tcpListen      = 10
	createIfAbsent = 1
)

type code = asm.Instructions

func label(name string) asm.Instruction { return asm.Mov.Reg(asm.R0, ctx).WithSymbol(name) }

func exit(name string, verdict int32) code {
	return code{asm.Mov.Imm(asm.R0, verdict).WithSymbol(name), asm.Return()}
}

func pointer(to asm.Register, offset int32) code {
	return code{asm.Mov.Reg(to, asm.RFP), asm.Add.Imm(to, offset)}
}

// word is four bytes in network order, as a load gives them.
func word(a, b, c, d byte) int32 { return int32(binary.NativeEndian.Uint32([]byte{a, b, c, d})) }

func store(offset int16, value int32) asm.Instruction {
	return asm.StoreImm(asm.RFP, offset, int64(value), asm.Word)
}

func load(to asm.Register, offset int16) asm.Instruction {
	return asm.LoadMem(to, asm.RFP, offset, asm.Word)
}

// move copies words onto the stack.
func move(to int16, base asm.Register, from int16, words int16) (c code) {
	for i := range words {
		c = append(c, asm.LoadMem(asm.R0, base, from+4*i, asm.Word), asm.StoreMem(asm.RFP, to+4*i, asm.R0, asm.Word))
	}
	return c
}

func movePort(to, from int16) code {
	return code{asm.LoadMem(asm.R0, asm.RFP, from, asm.Half), asm.StoreMem(asm.RFP, to, asm.R0, asm.Half)}
}

func moveMapped(to int16, base asm.Register, from int16) code {
	return append(move(to+12, base, from, 1), store(to+8, word(0, 0, 0xff, 0xff)))
}

// clearStack expects proto to be set.
func clearStack() code {
	c := code{asm.Mov.Imm(asm.R0, 0)}
	for offset := int16(stackNote); offset < 0; offset += 8 {
		c = append(c, asm.StoreMem(asm.RFP, offset, asm.R0, asm.DWord))
	}
	return append(c, store(stackKey, keyBits), asm.StoreMem(asm.RFP, stackProto, proto, asm.Byte))
}

// socketProgram allows only TCP and UDP, and tags each socket as the launch's own.
func (h *Hooks) socketProgram() code {
	return slices.Concat(code{
		asm.Mov.Reg(ctx, asm.R1),
		asm.LoadMem(asm.R0, ctx, sockType, asm.Word),
		asm.JEq.Imm(asm.R0, unix.SOCK_RAW, "refuse"),
		asm.LoadMem(proto, ctx, sockProtocol, asm.Word),
		asm.JEq.Imm(proto, unix.IPPROTO_TCP, "tag"),
		asm.JNE.Imm(proto, unix.IPPROTO_UDP, "refuse"),
		label("tag"),
	}, h.tagOf(ctx, createIfAbsent), code{
		asm.JEq.Imm(asm.R0, 0, "refuse"),
	}, exit("allow", 1), exit("refuse", 0))
}

func (h *Hooks) tagOf(socket asm.Register, flags int32) code {
	return code{asm.LoadMapPtr(asm.R1, h.tags.FD()), asm.Mov.Reg(asm.R2, socket), asm.Mov.Imm(asm.R3, 0), asm.Mov.Imm(asm.R4, flags), asm.FnSkStorageGet.Call()}
}

// addressProgram judges connect for TCP, and sendmsg for UDP. Connecting a UDP
// socket sends nothing, and programs do it to learn their own address; its
// datagrams meet the packet program.
func (h *Hooks) addressProgram(v6 bool, transport plan.Proto) code {
	read := append(moveMapped(stackAddr, ctx, addrIP4), store(stackOwn+8, word(0, 0, 0xff, 0xff)))
	if v6 {
		read = move(stackAddr, ctx, addrIP6, 4)
	}
	errno, nobody := unix.EPERM, "allow"
	if transport == plan.TCP {
		errno, nobody = unix.ECONNREFUSED, "fail"
	}
	standIns := plan.StandIns4().Addr().As4()
	return slices.Concat(code{
		asm.Mov.Reg(ctx, asm.R1),
		asm.LoadMem(proto, ctx, addrProtocol, asm.Word),
		asm.JNE.Imm(proto, int32(transport), "allow"),
	}, clearStack(), read, code{
		asm.LoadMem(asm.R0, ctx, addrPort, asm.Word),
		asm.StoreMem(asm.RFP, stackPort, asm.R0, asm.Half),

		// The unspecified address means loopback.
		asm.LoadMem(asm.R0, asm.RFP, stackAddr, asm.DWord),
		asm.JNE.Imm(asm.R0, 0, "specified"),
		load(asm.R1, stackAddr+8),
		load(asm.R0, stackAddr+12),
		asm.JEq.Imm32(asm.R1, word(0, 0, 0xff, 0xff), "mapped"),
		asm.Or.Reg(asm.R0, asm.R1),
		asm.JNE.Imm(asm.R0, 0, "specified"),
		store(stackAddr+12, word(0, 0, 0, 1)),
		asm.Ja.Label("specified"),
		asm.JNE.Imm(asm.R0, 0, "stand-in").WithSymbol("mapped"),
		store(stackAddr+12, word(127, 0, 0, 1)),
		asm.And.Imm32(asm.R0, word(0xff, 0xff, 0, 0)).WithSymbol("stand-in"),
		asm.JNE.Imm(proto, unix.IPPROTO_TCP, "specified"),
		asm.JEq.Imm32(asm.R0, word(standIns[0], standIns[1], 0, 0), "allow"),
		label("specified"),
	}, h.lookUpGrant(), code{
		asm.JEq.Imm(asm.R0, int32(relayed), "allow"),
		asm.JNE.Imm(asm.R0, int32(direct), "local"),
		store(stackNote+16, 1),
	}, h.note(), code{
		asm.Ja.Label("allow"),
	}, h.ownSocket(nobody), code{
		label("refuse"),
	}, h.note(), code{
		asm.Mov.Imm(asm.R1, -int32(errno)).WithSymbol("fail"),
		asm.FnSetRetval.Call(),
		asm.Mov.Imm(asm.R0, 0),
		asm.Return(),
	}, exit("allow", 1))
}

// lookUpGrant leaves the key's verdict in R0, where no entry is 0 like a deny.
func (h *Hooks) lookUpGrant() code {
	return slices.Concat(code{asm.LoadMapPtr(asm.R1, h.grants.FD())}, pointer(asm.R2, stackKey), code{
		asm.FnMapLookupElem.Call(),
		asm.JEq.Imm(asm.R0, 0, "looked up"),
		asm.LoadMem(asm.R0, asm.R0, 0, asm.Byte),
		asm.Mov.Reg(asm.R0, asm.R0).WithSymbol("looked up"),
	})
}

// note records the key with the calling program's name. A full map takes no more.
func (h *Hooks) note() code {
	return slices.Concat(
		pointer(asm.R1, stackNote), code{asm.Mov.Imm(asm.R2, 16), asm.FnGetCurrentComm.Call(), asm.LoadMapPtr(asm.R1, h.notes.FD())},
		pointer(asm.R2, stackKey), pointer(asm.R3, stackNote), code{asm.Mov.Imm(asm.R4, int32(ebpf.UpdateAny)), asm.FnMapUpdateElem.Call()},
	)
}

// ownSocket goes to "allow" if the other end is a loopback socket of the launch,
// to nobody if there is no socket, and otherwise to "refuse".
func (h *Hooks) ownSocket(nobody string) code {
	tuple := func(words int16) code {
		skip, ports := 16-4*words, stackTuple+8*words
		return slices.Concat(
			move(stackTuple, asm.RFP, stackOwn+skip, words), move(stackTuple+4*words, asm.RFP, stackAddr+skip, words),
			movePort(ports, stackOwnEnd), movePort(ports+2, stackPort))
	}
	find := func(size int32, udp string) code {
		return slices.Concat(code{asm.Mov.Reg(asm.R1, ctx)}, pointer(asm.R2, stackTuple), code{
			asm.Mov.Imm(asm.R3, size),
			asm.Mov.Imm(asm.R4, -1), // the socket's own network namespace
			asm.Mov.Imm(asm.R5, 0),
			asm.JEq.Imm(proto, unix.IPPROTO_UDP, udp),
			asm.FnSkLookupTcp.Call(),
			asm.Ja.Label("found"),
			asm.FnSkLookupUdp.Call().WithSymbol(udp),
			asm.Ja.Label("found"),
		})
	}
	return slices.Concat(code{
		asm.LoadMem(asm.R0, asm.RFP, stackAddr, asm.DWord).WithSymbol("local"),
		asm.JNE.Imm(asm.R0, 0, "refuse"),
		load(asm.R1, stackAddr+8),
		load(asm.R0, stackAddr+12),
		asm.JEq.Imm(asm.R1, 0, "local6"),
		asm.JNE.Imm32(asm.R1, word(0, 0, 0xff, 0xff), "refuse"),
		asm.And.Imm32(asm.R0, word(0xff, 0, 0, 0)),
		asm.JNE.Imm32(asm.R0, word(127, 0, 0, 0), "refuse"),
	}, tuple(1), find(12, "udp4"), code{
		asm.JNE.Imm32(asm.R0, word(0, 0, 0, 1), "refuse").WithSymbol("local6"),
	}, tuple(4), find(36, "udp6"), code{
		asm.JEq.Imm(asm.R0, 0, nobody).WithSymbol("found"),
		asm.Mov.Reg(saved, asm.R0),
	}, h.tagOf(saved, 0), code{
		asm.Mov.Reg(asm.R1, saved),
		asm.Mov.Reg(saved, asm.R0),
		asm.FnSkRelease.Call(),
		asm.JNE.Imm(saved, 0, "allow"),
	})
}

// packetProgram judges packets as they really leave, after NAT, or arrive.
// Without it, traffic meant for the gateway would go straight out once the
// nftables rules were gone. An open TCP connection is passed at once.
func (h *Hooks) packetProgram(inbound bool) code {
	const v4Source, v4Proto, v6Source, v6Proto = 12, 9, 8, 6
	source, dest, sourcePort, destPort := int16(stackOwn), int16(stackAddr), int16(stackOwnEnd), int16(stackPort)
	var start code
	opening := code{asm.JNE.Imm(asm.R0, tcpSynSent, "allow")}
	local := h.ownSocket("allow")
	if inbound {
		source, dest, sourcePort, destPort, local = dest, source, destPort, sourcePort, nil
		start = code{asm.LoadMem(asm.R0, ctx, skbIngressIndex, asm.Word), asm.JEq.Imm(asm.R0, loopbackIndex, "allow")}
		opening = code{asm.JEq.Imm(asm.R0, tcpListen, "refuse"), asm.Ja.Label("allow")}
	}
	read := func(size int32) code { // from the offset in R2
		return slices.Concat(code{asm.Mov.Reg(asm.R1, ctx)}, pointer(asm.R3, stackTuple), code{asm.Mov.Imm(asm.R4, size), asm.FnSkbLoadBytes.Call(), asm.JNE.Imm(asm.R0, 0, "refuse")})
	}
	carries := func(offset int16) code {
		return code{asm.LoadMem(asm.R0, asm.RFP, stackTuple+offset, asm.Byte), asm.JNE.Reg(asm.R0, proto, "refuse")}
	}
	return slices.Concat(code{asm.Mov.Reg(ctx, asm.R1)}, start, code{
		asm.LoadMem(asm.R1, ctx, skbSock, asm.DWord),
		asm.JEq.Imm(asm.R1, 0, "refuse"),
		asm.FnSkFullsock.Call(),
		asm.JEq.Imm(asm.R0, 0, "refuse"),
		asm.LoadMem(proto, asm.R0, sockProtocol, asm.Word),
		asm.LoadMem(asm.R0, asm.R0, sockState, asm.Word),
		asm.JNE.Imm(proto, unix.IPPROTO_TCP, "parse"),
	}, opening, code{label("parse")}, clearStack(), code{
		asm.Mov.Imm(asm.R2, 0),
		asm.LoadMem(asm.R0, ctx, skbProtocol, asm.Word),
		asm.JEq.Imm(asm.R0, int32(binary.NativeEndian.Uint16([]byte{0x86, 0xdd})), "v6"),
	}, read(20), carries(v4Proto), moveMapped(source, asm.RFP, stackTuple+v4Source), moveMapped(dest, asm.RFP, stackTuple+v4Source+4), code{
		asm.LoadMem(asm.R2, asm.RFP, stackTuple, asm.Byte),
		asm.And.Imm(asm.R2, 0x0f),
		asm.LSh.Imm(asm.R2, 2),
		asm.Ja.Label("ports"),
		label("v6"),
	}, read(40), carries(v6Proto), move(source, asm.RFP, stackTuple+v6Source, 4), move(dest, asm.RFP, stackTuple+v6Source+16, 4), code{
		asm.Mov.Imm(asm.R2, 40),
		label("ports"),
	}, read(4), movePort(sourcePort, stackTuple), movePort(destPort, stackTuple+2), h.lookUpGrant(), code{
		asm.JEq.Imm(asm.R0, int32(direct), "allow"),
	}, local, exit("refuse", 0), exit("allow", 1))
}
