# macOS 15.4 and later declare strchrnul, which the parser's C code would declare again.
ifeq ($(shell uname -s),Darwin)
export CGO_CFLAGS ?= -O2 -g -DHAVE_STRCHRNUL
endif

.PHONY: build demo test

build:
	go build -o bin/coppice ./cmd/coppice

demo: build
	bin/coppice demo $(DEMO_FLAGS)

test:
	go test ./...
