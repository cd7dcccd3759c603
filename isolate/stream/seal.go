package stream

import (
	"crypto/aes"
	"crypto/cipher"
	"io"
)

// Key seals a supervisor's output, for an engine that writes all output to a log, as Kubernetes does.
// It is the first thing that the broker sends, which also tells the supervisor that someone now listens.
// Each container has its own. It hides bytes from the log's readers; the stream itself is trusted.
type Key [32]byte

func (k Key) stream() cipher.Stream {
	block, _ := aes.NewCipher(k[:]) // the length is right
	return cipher.NewCTR(block, make([]byte, aes.BlockSize))
}

// Seal is the supervisor's end.
func (k Key) Seal(out io.Writer) io.Writer { return cipher.StreamWriter{S: k.stream(), W: out} }

// Unseal is the broker's end.
func (k Key) Unseal(in io.Reader) io.Reader { return cipher.StreamReader{S: k.stream(), R: in} }
