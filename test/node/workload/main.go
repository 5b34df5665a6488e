// Command workload is the container of the node test's add-on, and every pod's
// pause container. It runs until told to stop, unless GREETING asks it to crash:
// at once, or after the kubelet has reported it ready.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	var crash <-chan time.Time
	switch os.Getenv("GREETING") {
	case "crash":
		crash = time.After(0)
	case "crash-late":
		crash = time.After(2 * time.Second)
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, os.Interrupt)
	select {
	case <-stop:
	case <-crash:
		fmt.Fprintln(os.Stderr, "crashing, as asked")
		os.Exit(1)
	}
}
