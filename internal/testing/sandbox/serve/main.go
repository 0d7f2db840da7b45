// Sandbox serves the example functions' dependencies at the address that
// template.yaml has by default, for "sqskit run".
package main

import (
	"log"
	"net/http"
	"time"

	"github.com/sqskit/sqskit/internal/testing/sandbox"
)

func main() {
	const address = "127.0.0.1:8484"
	services := sandbox.New()
	services.Customers.Outage("initech", 10*time.Second)
	services.Customers.Limit("hooli", 2)
	log.Print("serving the sandbox on http://" + address)
	log.Print("webhooks: initech is down for 10 s from its first call, and hooli takes 2 calls a second")
	log.Fatal(http.ListenAndServe(address, services))
}
