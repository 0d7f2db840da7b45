# Builds the zip that main.tf deploys.
.PHONY: dist/orders.zip
dist/orders.zip:
	GOOS=linux GOARCH=arm64 CGO_ENABLED=0 go build -tags lambda.norpc -o dist/orders/bootstrap ./functions/orders
	go run github.com/aws/aws-lambda-go/cmd/build-lambda-zip -o $@ dist/orders/bootstrap
