package main

import (
	"cloud.google.com/go/pubsub/apiv1/pubsubpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const messagesField = 2

// countingCodec leaves a request's messages undecoded, as nil, so that the server takes little of
// the processor from the client that a benchmark measures.
type countingCodec struct{}

func (countingCodec) Name() string { return "proto" }

func (countingCodec) Marshal(value any) ([]byte, error) {
	return proto.Marshal(value.(proto.Message))
}

func (countingCodec) Unmarshal(data []byte, value any) error {
	request, isPublish := value.(*pubsubpb.PublishRequest)
	if !isPublish {
		return proto.Unmarshal(data, value.(proto.Message))
	}
	for len(data) > 0 {
		number, _, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if number == messagesField {
			request.Messages = append(request.Messages, nil)
		}
		data = data[size:]
	}
	return nil
}
