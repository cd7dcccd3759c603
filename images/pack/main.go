// Command pack writes mcpx's container image, with no engine: pack NAME DIR ARCH > image.tar.
// DIR holds the three programs, built for Linux on ARCH.
package main

import (
	"archive/tar"
	"bytes"
	"log"
	"os"
	"path"
	"path/filepath"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	oci "mcpx.dev/mcpx/images/imagetest"
	"mcpx.dev/mcpx/isolate"
	"mcpx.dev/mcpx/isolate/engine"
	"mcpx.dev/mcpx/isolate/kubernetes"
	"mcpx.dev/mcpx/isolate/spec"
)

const authorities = "/etc/ssl/certs/ca-certificates.crt"

func main() {
	if log.SetFlags(0); len(os.Args) != 4 {
		log.Fatal("usage: pack NAME DIR ARCH > image.tar")
	}
	name, dir, arch, home := os.Args[1], os.Args[2], os.Args[3], path.Dir(spec.GuestPath)
	files := []isolate.Mount{{Source: findAuthorities(), Target: authorities}}
	for _, program := range []string{"mcpx", "mcpxd", "mcpx-guest"} {
		files = append(files, isolate.Mount{Source: filepath.Join(dir, program), Target: path.Join(home, program)})
	}
	var programs bytes.Buffer
	if err := engine.WriteRoot(&programs, "", files); err != nil {
		log.Fatal(err)
	}
	closed := oci.Tar(oci.Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: kubernetes.ClosedDir[1:], Mode: 0o700}})
	config := ocispec.Image{
		Platform: ocispec.Platform{Architecture: arch},
		Config:   ocispec.ImageConfig{User: "65532:65532", Entrypoint: []string{kubernetes.BrokerPath}, Env: []string{"PATH=" + home + ":/usr/local/bin:/usr/bin:/bin"}},
	}
	if _, err := os.Stdout.Write(oci.New(config, programs.Bytes(), closed).Archive(name)); err != nil {
		log.Fatal(err)
	}
}

// findAuthorities gives this machine's bundle of certificates, which the broker needs for HTTPS.
func findAuthorities() string {
	for _, file := range []string{os.Getenv("SSL_CERT_FILE"), authorities, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"} {
		if _, err := os.Stat(file); err == nil {
			return file
		}
	}
	log.Fatal("found no bundle of certificate authorities; set SSL_CERT_FILE to one")
	return ""
}
