package web

import (
	"bytes"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

var errInvalid = errors.New("invalid input")

// convert does one of the operations that images/script/src/web/native.ts lists. Text is UTF-8.
func convert(operation string, input []byte) (output []byte, isText bool, err error) {
	verb, detail, _ := strings.Cut(operation, " ")
	switch verb {
	case "encode":
		output, err = textToBytes(detail, input)
	case "decode":
		output, err = bytesToText(detail, input)
		isText = true
	case "digest":
		output, err = digest(detail, input)
	case "random":
		output = make([]byte, len(input))
		_, err = rand.Read(output)
	case "url":
		output, err = parseURL(input)
		isText = true
	case "collate":
		output, err = bytesToText("latin1", sortKey(detail, input))
		isText = true
	default:
		err = errInvalid
	}
	return output, isText, err
}

func utf16LE() encoding.Encoding {
	return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
}

func textToBytes(name string, text []byte) ([]byte, error) {
	switch name {
	case "utf8":
		return text, nil
	case "utf16le":
		return utf16LE().NewEncoder().Bytes(text)
	case "latin1", "ascii":
		low := make([]byte, 0, len(text))
		for _, unit := range utf16.Encode(bytes.Runes(text)) {
			low = append(low, byte(unit))
		}
		return low, nil
	case "strict-latin1":
		return charmap.ISO8859_1.NewEncoder().Bytes(text)
	case "hex":
		decoded, _ := hex.AppendDecode(nil, text) // Node keeps what comes before a fault
		return decoded, nil
	case "base64", "base64url":
		return lenientBase64(text)
	case "strict-base64":
		return strictBase64(text)
	}
	return nil, errInvalid
}

// lenientBase64 reads as Node's Buffer does: either alphabet, up to the padding, skipping all else.
func lenientBase64(text []byte) ([]byte, error) {
	text, _, _ = bytes.Cut(text, []byte("="))
	if decoded, err := base64.RawStdEncoding.AppendDecode(nil, text); err == nil {
		return decoded, nil
	}
	text = bytes.Map(func(r rune) rune {
		switch {
		case r == '-':
			return '+'
		case r == '_':
			return '/'
		case r == '+' || '/' <= r && r <= '9' || 'A' <= r && r <= 'Z' || 'a' <= r && r <= 'z':
			return r
		}
		return -1
	}, text)
	if len(text)%4 == 1 {
		text = text[:len(text)-1]
	}
	return base64.RawStdEncoding.AppendDecode(nil, text)
}

// strictBase64 reads as atob does: white space is skipped, and padding is right or absent.
func strictBase64(text []byte) ([]byte, error) {
	for _, space := range []byte(" \t\f") { // the decoder skips line breaks itself
		if bytes.IndexByte(text, space) >= 0 {
			text = bytes.ReplaceAll(text, []byte{space}, nil)
		}
	}
	if bytes.IndexByte(text, '=') >= 0 {
		return base64.StdEncoding.AppendDecode(nil, text)
	}
	return base64.RawStdEncoding.AppendDecode(nil, text)
}

func bytesToText(name string, data []byte) ([]byte, error) {
	switch name {
	case "utf8", "strict-utf8":
		if utf8.Valid(data) {
			return data, nil
		}
		if name == "utf8" {
			return unicode.UTF8.NewDecoder().Bytes(data)
		}
	case "utf16le":
		return utf16LE().NewDecoder().Bytes(data)
	case "latin1":
		return charmap.ISO8859_1.NewDecoder().Bytes(data)
	case "ascii":
		text := make([]byte, len(data))
		for i, b := range data {
			text[i] = b & 0x7f
		}
		return text, nil
	case "hex":
		return hex.AppendEncode(nil, data), nil
	case "base64":
		return base64.StdEncoding.AppendEncode(nil, data), nil
	case "base64url":
		return base64.RawURLEncoding.AppendEncode(nil, data), nil
	}
	return nil, errInvalid
}

func digest(name string, data []byte) ([]byte, error) {
	newHash := map[string]func() hash.Hash{"SHA-1": sha1.New, "SHA-256": sha256.New, "SHA-384": sha512.New384, "SHA-512": sha512.New}[name]
	if newHash == nil {
		return nil, errInvalid
	}
	h := newHash()
	h.Write(data)
	return h.Sum(nil), nil
}
