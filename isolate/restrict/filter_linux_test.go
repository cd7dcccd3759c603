package restrict

import (
	"encoding/binary"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// judge runs a filter as the kernel would, on an independent BPF machine, whose loads are big-endian.
func judge(t interface{ Fatal(...any) }, rules []rule, arch, call uint32, args []uint32) int {
	var code []bpf.Instruction
	for _, op := range assemble(rules) {
		code = append(code, bpf.RawInstruction{Op: op.Code, Jt: op.Jt, Jf: op.Jf, K: op.K}.Disassemble())
	}
	machine, err := bpf.NewVM(code)
	if err != nil {
		t.Fatal(err)
	}
	data := make([]byte, 64)
	binary.BigEndian.PutUint32(data, call)
	binary.BigEndian.PutUint32(data[4:], arch)
	for i, arg := range args {
		binary.BigEndian.PutUint32(data[16+8*i:], arg)
	}
	verdict, err := machine.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return verdict
}

func TestFilterAllowsExactlyWhatItsRulesDo(t *testing.T) {
	small := rapid.Uint32Range(0, 3)
	conditions := rapid.Custom(func(t *rapid.T) condition {
		return condition{rapid.Uint32Range(0, 5).Draw(t, "arg"), small.Draw(t, "mask"), small.Draw(t, "value")}
	})
	rapid.Check(t, func(t *rapid.T) {
		rules := rapid.SliceOf(rapid.Custom(func(t *rapid.T) rule {
			return rule{small.Draw(t, "call"), rapid.SliceOfN(conditions, 0, 3).Draw(t, "when")}
		})).Draw(t, "rules")
		call, args := small.Draw(t, "made"), rapid.SliceOfN(small, 6, 6).Draw(t, "args")
		want := slices.ContainsFunc(rules, func(r rule) bool {
			return r.call == call && !slices.ContainsFunc(r.when, func(c condition) bool { return args[c.arg]&c.mask != c.value })
		})
		if got := judge(t, rules, auditArch, call, args) == unix.SECCOMP_RET_ALLOW; got != want {
			t.Fatalf("allowed: %v, want %v", got, want)
		}
	})
}

func TestOtherCallingConventionsAreRefused(t *testing.T) {
	const absent = unix.SECCOMP_RET_ERRNO | int(unix.ENOSYS)
	for _, try := range []struct {
		arch, call uint32
		want       int
	}{
		{auditArch, unix.SYS_READ, unix.SECCOMP_RET_ALLOW},
		{auditArch, unix.SYS_READ | 1<<30, absent},
		{unix.AUDIT_ARCH_I386, unix.SYS_READ, absent},
		{unix.AUDIT_ARCH_ARM, unix.SYS_READ, absent},
		{auditArch, unix.SYS_CLONE3, absent},
		{auditArch, unix.SYS_IO_URING_SETUP, absent},
	} {
		if got := judge(t, Runtime.rules(), try.arch, try.call, nil); got != try.want {
			t.Errorf("%+v: got %#x", try, got)
		}
	}
}
