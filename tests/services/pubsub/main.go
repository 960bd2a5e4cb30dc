// Serves pstest, Google's fake of Pub/Sub, on loopback, behind a gate that adds what pstest lacks:
// the documented limits, credentials, permissions and faults.
//
// It prints one JSON line with its addresses. Then each line of standard input replaces the gate's
// rules, or is null, and is answered by a line of counts. It exits when standard input ends.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"io"
	"log"
	"net"
	"os"

	"cloud.google.com/go/iam/apiv1/iampb"
	"cloud.google.com/go/pubsub/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/pstest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// Well above Pub/Sub's limit, so that the gate sees a request that breaks it.
const maxReceivedBytes = 64 << 20

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func serve(server *grpc.Server) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	go func() { must(server.Serve(listener)) }()
	return listener.Addr().String()
}

func main() {
	countOnly := flag.Bool("count-only", false, "acknowledge and count messages, and keep none")
	certificate := flag.String("tls-cert", "", "serve the gate over TLS with this PEM file")
	key := flag.String("tls-key", "", "the certificate's key")
	topic := flag.String("topic", "", "create this topic, given by its full name")
	flag.Parse()

	fake := pstest.NewServer()
	if *topic != "" {
		_, err := fake.GServer.CreateTopic(context.Background(), &pubsubpb.Topic{Name: *topic})
		must(err)
	}
	front := newGate(&fake.GServer)
	options := []grpc.ServerOption{grpc.MaxRecvMsgSize(maxReceivedBytes)}
	if *certificate != "" {
		tls, err := credentials.NewServerTLSFromFile(*certificate, *key)
		must(err)
		options = append(options, grpc.Creds(tls))
	}
	if *countOnly {
		options = append(options, grpc.ForceServerCodec(countingCodec{}))
		front.countOnly = true
	}
	server := grpc.NewServer(options...)
	pubsubpb.RegisterPublisherServer(server, front)
	iampb.RegisterIAMPolicyServer(server, front)

	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	must(output.Encode(map[string]string{"gate": serve(server), "pstest": fake.Addr}))
	for {
		var next *rules
		err := input.Decode(&next)
		if err == io.EOF {
			return
		}
		must(err)
		must(output.Encode(front.control(next)))
	}
}
