package aggregator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
	"github.com/headroom/headroom/aggregator/internal/edge/api"
	"github.com/headroom/headroom/aggregator/internal/edge/configdir"
	"github.com/headroom/headroom/aggregator/internal/edge/extender"
	"github.com/headroom/headroom/aggregator/internal/edge/kube"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres"
	"github.com/headroom/headroom/aggregator/internal/edge/store"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ServeConfig says where Serve listens and what it connects to.
type ServeConfig struct {
	// DataDir holds a private Postgres, which runs unless DatabaseURL is set.
	DataDir     string
	DatabaseURL string
	// DatabaseWait is how long to keep trying a database that cannot be opened at the start.
	DatabaseWait time.Duration
	// HTTPAddress and GRPCAddress are HOST:PORT. Port 0 picks a free one.
	HTTPAddress, GRPCAddress string
	// Kubeconfig is the path of a kubeconfig, whose cluster is watched.
	Kubeconfig string
	// InCluster watches the pod's own cluster, unless Kubeconfig is set.
	InCluster bool
	// PublishNodeResourceTopology keeps such an object in the cluster for each node that has an exporter.
	PublishNodeResourceTopology bool
	Extender                    ExtenderConfig
	Access                      AccessConfig
	// Pages, if set, makes the handler of every route outside the API, from a client of that.
	// Its calls have the credentials of the request whose context they are given.
	Pages   func(grpc.ClientConnInterface) http.Handler
	History HistoryConfig
	// SampleFleet, if set, is the seed of 200 made-up nodes with four weeks of history. Their database
	// is a temporary one: DataDir is left alone, and neither DatabaseURL nor a cluster may be given.
	SampleFleet *uint64
	// ConfigDir is a folder whose classes and pools are kept applied.
	ConfigDir string
	// Shapes have up to 32 pods in all, each with a name of its own, whose room is exported as metrics. Of a gang, its workers count.
	Shapes []*headroomv1.PlacementRequest
	// Pprof serves Go's profiles under /debug/pprof/, to the role admin.
	Pprof bool
	// Ready, if set, is called with the bound addresses once the stored fleet is loaded.
	Ready func(httpAddress, grpcAddress string)
}

// Serve takes exporters' reports and answers over gRPC and REST until ctx
// ends, which is no error. It leaves nothing running. Call it at most once.
func (a *Aggregator) Serve(ctx context.Context, config ServeConfig) (err error) {
	s, err := a.newServing(config)
	if err != nil {
		return err
	}
	httpListener, err := a.listen("HTTP", config.HTTPAddress, s.server)
	if err != nil {
		return err
	}
	defer httpListener.Close()
	grpcListener, err := a.listen("gRPC", config.GRPCAddress, s.server)
	if err != nil {
		return err
	}
	defer grpcListener.Close()

	if config.SampleFleet != nil {
		config.DataDir, err = os.MkdirTemp("", "headroom-sample-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(config.DataDir)
	}
	err = a.withStore(ctx, config, func(ctx context.Context, db *store.Store) error {
		return s.serve(ctx, db, httpListener, grpcListener)
	})
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// serving is one call of Serve, with its settings checked.
type serving struct {
	*Aggregator
	config ServeConfig
	// kube is nil unless a cluster is watched.
	kube     *kube.Cluster
	extender extender.Config
	history  history.Settings
	shapes   api.Shapes
	server   api.Config
	folder   *configdir.Folder
}

func (a *Aggregator) newServing(config ServeConfig) (_ *serving, err error) {
	if err := config.checkSampleFleet(); err != nil {
		return nil, service.Mark(ErrBadInput, err)
	}
	s := &serving{Aggregator: a, config: config}
	if config.Kubeconfig != "" || config.InCluster {
		s.kube, err = connect(config.Kubeconfig)
		if err != nil {
			return nil, err
		}
	} else if config.PublishNodeResourceTopology {
		return nil, service.Mark(ErrBadInput, errors.New("publishing NodeResourceTopology needs a cluster to watch"))
	}
	s.extender, err = config.Extender.checked(s.kube)
	if err != nil {
		return nil, service.Mark(ErrBadInput, fmt.Errorf("extender: %w", err))
	}
	s.history, err = config.History.checked()
	if err != nil {
		return nil, service.Mark(ErrBadInput, err)
	}
	s.shapes, err = api.NewShapes(config.Shapes)
	if err != nil {
		return nil, service.Mark(ErrBadInput, fmt.Errorf("shapes: %w", err))
	}
	s.server, err = config.Access.checked(s.kube, a.log)
	if err != nil {
		return nil, service.Mark(ErrBadInput, err)
	}
	s.server.Pages = config.Pages
	s.server.Pprof = config.Pprof
	s.folder = &configdir.Folder{Path: config.ConfigDir, Log: a.log}
	if err := s.folder.Check(); config.ConfigDir != "" && err != nil {
		return nil, service.Mark(ErrBadInput, fmt.Errorf("config folder: %w", err))
	}
	return s, nil
}

// serve loads the stored fleet, starts the background work, and answers on the listeners until ctx ends.
func (s *serving) serve(ctx context.Context, db *store.Store, httpListener, grpcListener net.Listener) error {
	quota := holds.Quota{Holds: cmp.Or(s.config.Access.MaxHolds, 1000), Pods: cmp.Or(s.config.Access.MaxHeldPods, 10_000)}
	backend := s.newBackend(db, s.history, quota)
	var samples *sampler
	if s.config.SampleFleet != nil {
		samples = &sampler{Aggregator: s.Aggregator, backend: backend, seed: *s.config.SampleFleet, sequences: map[string]int64{}}
		if err := samples.fill(ctx, db); err != nil {
			return fmt.Errorf("make the sample fleet: %w", err)
		}
	}
	if err := backend.restore(ctx); err != nil {
		return err
	}
	s.services.Store(&backend.Services)

	var running sync.WaitGroup
	defer running.Wait()
	// The background work outlasts ctx, since the calls that are draining still need it.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	if s.config.ConfigDir != "" {
		s.folder.Service = backend.Definitions
		if err := s.folder.Sync(ctx); err != nil {
			return fmt.Errorf("config folder: %w", err)
		}
		running.Go(func() { s.folder.Watch(background) })
	}
	if s.kube != nil {
		watch := s.kube.Watch(s.cluster, s.log)
		running.Go(func() { watch(background) })
		running.Go(func() { s.newCustomResourceSync(backend).Run(background) })
	}
	var duties []func(context.Context)
	if s.config.PublishNodeResourceTopology {
		duties = append(duties, func(ctx context.Context) { s.kube.Publish(ctx, s.cluster, s.log) })
	}
	running.Go(func() { backend.run(background, duties...) })
	if samples != nil {
		sendHeartbeats, err := samples.start(background)
		if err != nil {
			return fmt.Errorf("make the sample fleet: %w", err)
		}
		running.Go(sendHeartbeats)
	}
	if s.config.Ready != nil {
		s.config.Ready(httpListener.Addr().String(), grpcListener.Addr().String())
	}
	s.server.Sessions = access.NewSessions(s.server.Guard, db)
	running.Go(func() { s.server.Sessions.Run(background) })
	schedulerExtender := extender.New(s.cluster, backend.Scheduling, backend.Recorder, s.extender)
	running.Go(func() { schedulerExtender.WakeSchedulers(background, s.log) })
	server := api.NewServer(&backend.ServerServices, schedulerExtender, s.server, s.log)
	running.Go(func() { server.ComputeMetrics(background, s.shapes) })
	return server.Serve(ctx, httpListener, grpcListener)
}

func (s *serving) newCustomResourceSync(b *backend) *kube.CustomResourceSync {
	return &kube.CustomResourceSync{
		Client:      s.kube,
		Cluster:     s.cluster,
		Definitions: b.Definitions,
		Classes:     b.Classes,
		Leading:     b.Elector.Leading,
		Log:         s.log,
	}
}

func (a *Aggregator) listen(protocol, address string, server api.Config) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, service.Mark(ErrBadInput, fmt.Errorf("%s address: %q is not a HOST:PORT of this machine, such as 127.0.0.1:19411", protocol, address))
	}
	if err := checkExposure(protocol, resolved, server, a.log); err != nil {
		return nil, service.Mark(ErrBadInput, err)
	}
	listener, err := net.Listen("tcp", resolved.String())
	if err != nil {
		return nil, fmt.Errorf("%s address: %w", protocol, err)
	}
	return listener, nil
}

// withStore calls serve with a context that also ends if the private Postgres does.
func (a *Aggregator) withStore(ctx context.Context, config ServeConfig, serve func(context.Context, *store.Store) error) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	url := config.DatabaseURL
	if url == "" {
		private, startErr := postgres.Start(ctx, config.DataDir, a.log)
		if startErr != nil {
			return startErr
		}
		var watching sync.WaitGroup
		watching.Go(func() {
			<-private.Done()
			stop()
		})
		defer watching.Wait()
		defer func() {
			select {
			case <-private.Done():
				err = errors.New("the private Postgres has stopped")
			default:
			}
			err = errors.Join(err, private.Stop())
		}()
		url = private.URL()
	}
	db, err := a.openStore(ctx, url, config.DatabaseWait)
	if errors.Is(err, store.ErrBadURL) {
		return service.Mark(ErrBadInput, err)
	} else if err != nil {
		return err
	}
	defer db.Close()
	return serve(ctx, db)
}

func (a *Aggregator) openStore(ctx context.Context, url string, wait time.Duration) (*store.Store, error) {
	deadline := time.Now().Add(wait)
	open := func() (*store.Store, error) {
		db, err := store.Open(ctx, url, a.log)
		if errors.Is(err, store.ErrBadURL) || time.Now().After(deadline) {
			return db, backoff.Permanent(err)
		}
		return db, err
	}
	note := func(err error, _ time.Duration) { a.log.Warn("waiting for the database", "error", err) }
	return backoff.Retry(ctx, open, backoff.WithBackOff(backoff.NewConstantBackOff(2*time.Second)), backoff.WithNotify(note))
}
