// otlp-receiver runs the OpenTelemetry Collector's own OTLP receiver, and appends the samples that
// it decodes to a file, one JSON object to a line.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
	"go.uber.org/zap"
)

var (
	grpcAddress = flag.String("grpc", "127.0.0.1:4317", "where to listen for gRPC")
	httpAddress = flag.String("http", "127.0.0.1:4318", "where to listen for HTTP")
	output      = flag.String("output", "samples.jsonl", "the file to append to")
	refused     = flag.String("refuse", "", "fail for good on a request with this service.name")
)

type sample struct {
	Type   string            `json:"type"`
	Labels map[string]string `json:"labels"`
	Stack  []string          `json:"stack"`
	Value  int64             `json:"value"`
	Time   uint64            `json:"time"`
}

func functionNames(tables pprofile.ProfilesDictionary, stack int32) (names []string) {
	for _, location := range tables.StackTable().At(int(stack)).LocationIndices().All() {
		for _, line := range tables.LocationTable().At(int(location)).Lines().All() {
			function := tables.FunctionTable().At(int(line.FunctionIndex()))
			names = append(names, tables.StringTable().At(int(function.NameStrindex())))
		}
	}
	return names
}

// A count of samples is given as the time that it stands for.
func samplesOf(tables pprofile.ProfilesDictionary, resource pprofile.ResourceProfiles,
	profile pprofile.Profile) (all []sample) {
	text := func(index int32) string { return tables.StringTable().At(int(index)) }
	kind, scale := text(profile.SampleType().TypeStrindex()), int64(1)
	if kind == "samples" {
		kind, scale = text(profile.PeriodType().TypeStrindex()), profile.Period()
	}
	for _, each := range profile.Samples().All() {
		row := sample{Type: kind, Labels: map[string]string{}, Time: uint64(profile.Time())}
		row.Stack = functionNames(tables, each.StackIndex())
		for key, value := range resource.Resource().Attributes().All() {
			row.Labels[key] = value.AsString()
		}
		for _, index := range each.AttributeIndices().All() {
			attribute := tables.AttributeTable().At(int(index))
			row.Labels[text(attribute.KeyStrindex())] = attribute.Value().AsString()
		}
		for _, value := range each.Values().All() {
			row.Value += value * scale
		}
		all = append(all, row)
	}
	return all
}

type store struct {
	mutex   sync.Mutex
	encoder *json.Encoder
}

// As with an exporter in a pipeline, one error stands for the whole request, whatever was kept.
func (s *store) consume(_ context.Context, profiles pprofile.Profiles) (failure error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, resource := range profiles.ResourceProfiles().All() {
		if name, ok := resource.Resource().Attributes().Get("service.name"); ok && name.Str() == *refused {
			failure = consumererror.NewPermanent(errors.New("refusing " + *refused))
			continue
		}
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				for _, row := range samplesOf(profiles.Dictionary(), resource, profile) {
					check(s.encoder.Encode(row))
				}
			}
		}
	}
	return failure
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	flag.Parse()
	file, err := os.OpenFile(*output, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	check(err)
	next, err := xconsumer.NewProfiles((&store{encoder: json.NewEncoder(file)}).consume)
	check(err)

	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{
		"protocols::grpc::endpoint": *grpcAddress,
		"protocols::http::endpoint": *httpAddress,
	}).Unmarshal(config))
	settings := receiver.Settings{
		ID:                component.NewID(factory.Type()),
		TelemetrySettings: componenttest.NewNopTelemetrySettings(),
	}
	settings.Logger = zap.NewExample()

	stopped, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	server, err := factory.CreateProfiles(stopped, settings, config, next)
	check(err)
	check(server.Start(context.Background(), componenttest.NewNopHost()))
	<-stopped.Done()
	check(server.Shutdown(context.Background()))
}
