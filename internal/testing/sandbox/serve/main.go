// Sandbox serves the example functions' dependencies at the address that
// template.yaml has by default, for "sqskit run".
package main

import (
	"log"
	"net/http"

	"github.com/sqskit/sqskit/internal/testing/sandbox"
)

func main() {
	const address = "127.0.0.1:8484"
	log.Print("serving the sandbox on http://" + address)
	log.Fatal(http.ListenAndServe(address, sandbox.New()))
}
