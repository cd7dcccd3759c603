package restrict

import "golang.org/x/sys/unix"

// rule allows a system call when all its conditions hold. Several rules for one call are alternatives.
type rule struct {
	call uint32
	when []condition
}

// condition tests an argument's low 32 bits, which are all that the kernel reads of the arguments tested here.
type condition struct{ arg, mask, value uint32 }

func allow(call uint32, when ...condition) rule { return rule{call, when} }

func is(arg, value uint32) condition { return condition{arg, ^uint32(0), value} }

func always(calls ...uint32) []rule {
	rules := make([]rule, len(calls))
	for i, call := range calls {
		rules[i].call = call
	}
	return rules
}

func oneOf(call, arg uint32, values ...uint32) []rule {
	rules := make([]rule, len(values))
	for i, value := range values {
		rules[i] = allow(call, is(arg, value))
	}
	return rules
}

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	callOffset = 0
	archOffset = 4
	argsOffset = 16
)

// assemble gives a classic BPF program that allows what the rules do, and nothing else.
func assemble(rules []rule) []unix.SockFilter {
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skipUnless := func(test uint16, value uint32, skip int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(skip)}
	}
	verdict := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}
	allowed := verdict(unix.SECCOMP_RET_ALLOW)
	refused := verdict(unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM))
	unknown := verdict(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))

	code := append(make([]unix.SockFilter, 0, 4*len(rules)),
		load(archOffset),
		unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: auditArch, Jt: 1},
		unknown, // a 32-bit call, whose numbers mean other things
		load(callOffset))
	for _, r := range rules {
		if len(r.when) == 0 {
			code = append(code, skipUnless(unix.BPF_JEQ, r.call, 1), allowed)
			continue
		}
		code = append(code, skipUnless(unix.BPF_JEQ, r.call, 3*len(r.when)+2))
		for i, c := range r.when {
			code = append(code,
				load(argsOffset+8*c.arg),
				unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: c.mask},
				skipUnless(unix.BPF_JEQ, c.value, 3*(len(r.when)-1-i)+1))
		}
		code = append(code, allowed, load(callOffset))
	}
	// Recent calls, clone3 among them, look absent, so that libraries fall back on older ones
	// that a filter can inspect. x32's numbers are all higher still.
	return append(code, skipUnless(unix.BPF_JGE, unix.SYS_PIDFD_SEND_SIGNAL, 1), unknown, refused)
}
