// Package keyring reaches the operating system's keyring: the Secret Service on Linux, the Keychain on macOS.
package keyring

import (
	"errors"
	"os"
	"runtime"
	"time"

	system "github.com/zalando/go-keyring"

	"mcpx.dev/mcpx/credentials"
)

const (
	service = "mcpx"
	// Long enough to answer an unlock prompt. Nobody may be there to see it.
	patience = 30 * time.Second
)

// OfSession returns the keyring of the user's login session, or nil where there is no such session.
func OfSession() credentials.Keyring {
	// Without an address the D-Bus library would launch a bus of its own.
	if runtime.GOOS != "darwin" && os.Getenv("DBUS_SESSION_BUS_ADDRESS") == "" {
		return nil
	}
	return keyring{}
}

type keyring struct{}

func (keyring) Get(item string) (string, error) {
	return patiently(func() (string, error) { return system.Get(service, item) })
}

func (keyring) Set(item, value string) error {
	_, err := patiently(func() (string, error) { return "", system.Set(service, item, value) })
	return err
}

func (keyring) Delete(item string) error {
	_, err := patiently(func() (string, error) { return "", system.Delete(service, item) })
	return err
}

func patiently(ask func() (string, error)) (value string, err error) {
	answered := make(chan struct{})
	var answer string
	var failure error
	go func() {
		defer close(answered)
		answer, failure = ask()
	}()
	select {
	case <-answered:
		return answer, failure
	case <-time.After(patience):
		return "", errors.New("the keyring did not answer")
	}
}
