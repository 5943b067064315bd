package proc

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// These ports lie below the ephemeral range, so no outgoing connection takes one.
const (
	firstPort = 12000
	portCount = 20000
)

var (
	// portOrder is shuffled, so that sandboxes in other processes seldom try the same port.
	portOrder  = rand.Perm(portCount)
	portsTried atomic.Int64
)

// FreeAddress finds a free port on loopback. It takes the ports in turn,
// because one that it gave out still looks free until its program listens.
func FreeAddress() (string, error) {
	for range 100 {
		port := firstPort + portOrder[portsTried.Add(1)%portCount]
		address := "127.0.0.1:" + strconv.Itoa(port)
		if listener, err := net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", errors.New("found no free port on loopback")
}
