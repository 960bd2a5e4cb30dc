package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand"
	"net/url"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/iam/apiv1/iampb"
	"cloud.google.com/go/pubsub/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// A fault strikes the publishes that match all its conditions.
type fault struct {
	// "refuse" answers with Code. "lose-reply" publishes first. "hang" never answers.
	Kind string
	Code codes.Code

	Key         *string // The ordering key.
	Containing  string  // Part of some message's data.
	Probability float64 // 0 means always.
	Times       int     // 0 means without end.

	struck int
}

type rules struct {
	Seed     int64
	Faults   []fault
	DelayMs  int      `json:"delay_ms"` // Each publish waits for up to this long.
	Denied   []string // Permissions.
	Rejected int      `json:"rejected_tokens"` // So many of the first tokens seen are refused.
}

type counts struct {
	Requests     int      `json:"requests"`
	Messages     int      `json:"messages"` // Published, repeats included.
	Faults       int      `json:"faults"`
	MostMessages int      `json:"most_messages"` // In one request.
	MostBytes    int      `json:"most_bytes"`
	Overlaps     int      `json:"overlaps"` // Requests that came while their key had one.
	Violations   []string `json:"violations"`
	Tokens       []string `json:"tokens"` // Each authorization header, once.
	QuotaProject string   `json:"quota_project"`
}

type gate struct {
	pubsubpb.UnimplementedPublisherServer
	iampb.UnimplementedIAMPolicyServer
	fake      pubsubpb.PublisherServer
	countOnly bool

	mutex    sync.Mutex // Guards the rest.
	rules    rules
	chance   *rand.Rand
	counts   counts
	inFlight map[[2]string]int // By topic and ordering key.
}

func newGate(fake pubsubpb.PublisherServer) *gate {
	return &gate{fake: fake, chance: rand.New(rand.NewSource(0)), inFlight: map[[2]string]int{}}
}

func (g *gate) control(next *rules) counts {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if next != nil {
		g.rules = *next
		g.chance.Seed(next.Seed)
	}
	return g.counts
}

func indexOf(list []string, wanted string) int {
	for i, item := range list {
		if item == wanted {
			return i
		}
	}
	return -1
}

func header(ctx context.Context, name string) string {
	return strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",")
}

func (g *gate) violation(err error) error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.counts.Violations = append(g.counts.Violations, err.Error())
	return status.Error(codes.InvalidArgument, err.Error())
}

// admit checks a call's headers. `field` is the request's field that names the topic.
func (g *gate) admit(ctx context.Context, field, topic, permission string) error {
	routing := header(ctx, "x-goog-request-params")
	if routing != field+"="+url.QueryEscape(topic) {
		return g.violation(fmt.Errorf("the routing header for %s is %q", topic, routing))
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.counts.QuotaProject = header(ctx, "x-goog-user-project")
	if token := header(ctx, "authorization"); token != "" {
		if indexOf(g.counts.Tokens, token) < 0 {
			g.counts.Tokens = append(g.counts.Tokens, token)
		}
		if indexOf(g.counts.Tokens, token) < g.rules.Rejected {
			return status.Error(codes.Unauthenticated, "Request had invalid authentication credentials.")
		}
	}
	if indexOf(g.rules.Denied, permission) >= 0 {
		return status.Error(codes.PermissionDenied, "User not authorized to perform this action.")
	}
	return nil
}

func (g *gate) GetTopic(ctx context.Context, request *pubsubpb.GetTopicRequest) (*pubsubpb.Topic, error) {
	if err := g.admit(ctx, "topic", request.Topic, "pubsub.topics.get"); err != nil {
		return nil, err
	}
	return g.fake.GetTopic(ctx, request)
}

func (g *gate) TestIamPermissions(ctx context.Context, request *iampb.TestIamPermissionsRequest) (*iampb.TestIamPermissionsResponse, error) {
	if err := g.admit(ctx, "resource", request.Resource, ""); err != nil {
		return nil, err
	}
	if _, err := g.fake.GetTopic(ctx, &pubsubpb.GetTopicRequest{Topic: request.Resource}); err != nil {
		return nil, err
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	reply := &iampb.TestIamPermissionsResponse{}
	for _, permission := range request.Permissions {
		if indexOf(g.rules.Denied, permission) < 0 {
			reply.Permissions = append(reply.Permissions, permission)
		}
	}
	return reply, nil
}

func (f *fault) matches(request *pubsubpb.PublishRequest) bool {
	if (f.Times > 0 && f.struck == f.Times) || (f.Key != nil && *f.Key != request.Messages[0].OrderingKey) {
		return false
	}
	for _, message := range request.Messages {
		if bytes.Contains(message.Data, []byte(f.Containing)) {
			return true
		}
	}
	return false
}

func lineOf(request *pubsubpb.PublishRequest) [2]string {
	return [2]string{request.Topic, request.Messages[0].OrderingKey}
}

// begin counts a publish and decides its fate.
func (g *gate) begin(request *pubsubpb.PublishRequest) (fault, time.Duration) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.counts.Requests++
	if count := len(request.Messages); count > g.counts.MostMessages {
		g.counts.MostMessages = count
	}
	if size := proto.Size(request); size > g.counts.MostBytes {
		g.counts.MostBytes = size
	}
	if g.inFlight[lineOf(request)]++; g.inFlight[lineOf(request)] > 1 {
		g.counts.Overlaps++
	}
	delay := time.Duration(g.chance.Intn(g.rules.DelayMs+1)) * time.Millisecond
	for i := range g.rules.Faults {
		f := &g.rules.Faults[i]
		if f.matches(request) && (f.Probability == 0 || g.chance.Float64() < f.Probability) {
			f.struck++
			g.counts.Faults++
			return *f, delay
		}
	}
	return fault{}, delay
}

func (g *gate) end(request *pubsubpb.PublishRequest, published int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.inFlight[lineOf(request)]--
	g.counts.Messages += published
}

func (g *gate) acknowledge(messages int) *pubsubpb.PublishResponse {
	reply := &pubsubpb.PublishResponse{MessageIds: make([]string, messages)}
	for i := range reply.MessageIds {
		reply.MessageIds[i] = "1000000000000000"
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.counts.Requests++
	g.counts.Messages += messages
	return reply
}

func (g *gate) Publish(ctx context.Context, request *pubsubpb.PublishRequest) (*pubsubpb.PublishResponse, error) {
	if g.countOnly {
		return g.acknowledge(len(request.Messages)), nil
	}
	if err := g.admit(ctx, "topic", request.Topic, "pubsub.topics.publish"); err != nil {
		return nil, err
	}
	if err := checkLimits(request); err != nil {
		return nil, g.violation(err)
	}
	fate, delay := g.begin(request)
	var reply *pubsubpb.PublishResponse
	defer func() { g.end(request, len(reply.GetMessageIds())) }()

	time.Sleep(delay)
	switch fate.Kind {
	case "refuse":
		return nil, status.Error(fate.Code, "refused by the gate")
	case "hang":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	reply, err := g.fake.Publish(ctx, request)
	if err == nil && fate.Kind == "lose-reply" {
		return nil, status.Error(fate.Code, "the reply was lost")
	}
	return reply, err
}
