// Command workload is the container of the node test's add-on, and every pod's
// pause container. It runs until told to stop, unless GREETING asks it to crash.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	if os.Getenv("GREETING") == "crash" {
		fmt.Fprintln(os.Stderr, "crashing, as asked")
		os.Exit(1)
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, os.Interrupt)
	<-stop
}
