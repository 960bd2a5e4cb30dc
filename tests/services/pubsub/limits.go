package main

import (
	"fmt"
	"strings"

	"cloud.google.com/go/pubsub"
	"cloud.google.com/go/pubsub/apiv1/pubsubpb"
	"google.golang.org/protobuf/proto"
)

// checkLimits says which of Pub/Sub's documented limits a request breaks.
func checkLimits(request *pubsubpb.PublishRequest) error {
	if count := len(request.Messages); count == 0 || count > pubsub.MaxPublishRequestCount {
		return fmt.Errorf("a request has %d messages", count)
	}
	if size := proto.Size(request); size > pubsub.MaxPublishRequestBytes {
		return fmt.Errorf("a request has %d bytes", size)
	}
	for _, message := range request.Messages {
		if key := message.OrderingKey; key != request.Messages[0].OrderingKey || len(key) > 1000 {
			return fmt.Errorf("the ordering key %q is too long, or not the request's only one", key)
		}
		if count := len(message.Attributes); count > 100 || count+len(message.Data) == 0 {
			return fmt.Errorf("a message has %d attributes and %d bytes", count, len(message.Data))
		}
		for name, value := range message.Attributes {
			if name == "" || len(name) > 256 || strings.HasPrefix(name, "goog") || len(value) > 1024 {
				return fmt.Errorf("the attribute %q has a bad name or too long a value", name)
			}
		}
	}
	return nil
}
