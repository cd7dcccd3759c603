package stream

import (
	"bufio"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io"
	"time"
)

// Kubernetes starts a container before anyone can attach, and writes all its output to a log.
// So there a stream begins with a greeting, after which the container's output is sealed:
//
//	container ► dots, until the key comes; a newline; the rest, encrypted
//	broker    ► a new key, once it has seen a dot and so will miss nothing
//
// That hides bytes from the log's readers. The stream itself is trusted.
type key [32]byte

const dotInterval = 50 * time.Millisecond

func (k *key) stream() cipher.Stream {
	block, _ := aes.NewCipher(k[:]) // the length is right
	return cipher.NewCTR(block, make([]byte, aes.BlockSize))
}

// Seal is the container's side of the greeting. It gives what to write to instead of out.
func Seal(in io.Reader, out io.Writer) (io.Writer, error) {
	var k key
	arrived, abandoned := make(chan error, 1), time.After(Patience)
	go func() {
		_, err := io.ReadFull(in, k[:])
		arrived <- err
	}()
	for {
		_, _ = io.WriteString(out, ".")
		select {
		case <-time.After(dotInterval):
		case <-abandoned:
			return nil, errors.New("no broker has attached")
		case err := <-arrived:
			if err == nil {
				_, err = io.WriteString(out, "\n")
			}
			return cipher.StreamWriter{S: k.stream(), W: out}, err
		}
	}
}

// Unseal is the broker's side. It gives what to read instead of output.
func Unseal(input io.Writer, output io.Reader) (io.Reader, error) {
	var k key
	_, _ = rand.Read(k[:]) // it never fails
	buffered := bufio.NewReader(output)
	_, err := buffered.ReadByte()
	if err == nil {
		_, err = input.Write(k[:])
	}
	for b := byte(0); err == nil && b != '\n'; {
		b, err = buffered.ReadByte()
	}
	return cipher.StreamReader{S: k.stream(), R: buffered}, err
}
