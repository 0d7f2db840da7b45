package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// parseEndpoints reads a comma-separated list of customer=URL. Its errors leave
// out the URLs, which often hold a secret.
func parseEndpoints(list string) (map[string]string, error) {
	endpoints := map[string]string{}
	for i, entry := range strings.Split(list, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		customer, address, ok := strings.Cut(entry, "=")
		customer, address = strings.TrimSpace(customer), strings.TrimSpace(address)
		switch u, err := url.Parse(address); {
		case !ok:
			return nil, fmt.Errorf("entry %d is not customer=URL; write a comma in a URL as %%2C", i+1)
		case !name.MatchString(customer):
			return nil, fmt.Errorf("entry %d must start with a customer of %s", i+1, nameRule)
		case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
			return nil, fmt.Errorf("the endpoint of %s is not an http or https URL", customer)
		case endpoints[customer] != "":
			return nil, fmt.Errorf("%s is listed twice", customer)
		}
		endpoints[customer] = address
	}
	if len(endpoints) == 0 {
		return nil, errors.New("it is empty; list customer=URL, with commas between")
	}
	return endpoints, nil
}
