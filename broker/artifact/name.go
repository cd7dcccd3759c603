package artifact

import (
	"cmp"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"
	"unicode"
)

const maxName = 128

// safeName makes what a script chose into a plain file name: no directory, nothing hidden,
// nothing that a shell or a program's options would read.
func safeName(name string) string {
	name = name[strings.LastIndexAny(name, `/\`)+1:]
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || strings.ContainsRune("._-+ ", r) {
			return r
		}
		return '_'
	}, name)
	if len(name) > maxName {
		extension := path.Ext(name[len(name)-16:])
		name = strings.ToValidUTF8(name[:maxName-len(extension)], "") + extension
	}
	return cmp.Or(strings.Trim(name, ".- "), "artifact")
}

// mediaType is the type that the script gave, if it is one; else by the name; else by the content.
func mediaType(given, name string, content io.ReaderAt) string {
	if media, params, err := mime.ParseMediaType(given); err == nil && strings.Contains(media, "/") && len(given) <= maxName {
		return mime.FormatMediaType(media, params)
	}
	start := make([]byte, 512)
	n, _ := content.ReadAt(start, 0)
	media, _, _ := strings.Cut(cmp.Or(mime.TypeByExtension(path.Ext(name)), http.DetectContentType(start[:n])), ";")
	return media
}
