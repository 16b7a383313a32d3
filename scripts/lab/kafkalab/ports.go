package kafkalab

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// A stopped node must get its port back, so ports lie below the ranges that Linux
// (from 32768) and macOS (from 49152) hand to outgoing connections.
const (
	firstPort = 20000
	lastPort  = 32767
	loopback  = "127.0.0.1"
)

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// freePort finds a port that nothing listens on, and adds it to taken.
func freePort(ctx context.Context, taken map[int]bool) (int, error) {
	var config net.ListenConfig
	var lastErr error
	for range 200 {
		port := firstPort + rand.IntN(lastPort-firstPort+1)
		if taken[port] {
			continue
		}
		listener, err := config.Listen(ctx, "tcp", address(port))
		if err == nil {
			taken[port] = true
			return port, listener.Close()
		}
		lastErr = err
	}
	return 0, fmt.Errorf("no free port between %d and %d: %w", firstPort, lastPort, lastErr)
}
