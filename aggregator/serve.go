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

	"google.golang.org/grpc"

	"github.com/headroom/headroom/aggregator/internal/model"

	"github.com/headroom/headroom/aggregator/internal/edge/access"
	"github.com/headroom/headroom/aggregator/internal/edge/api"
	"github.com/headroom/headroom/aggregator/internal/edge/configdir"
	"github.com/headroom/headroom/aggregator/internal/edge/extender"
	"github.com/headroom/headroom/aggregator/internal/edge/kube"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres"
	"github.com/headroom/headroom/aggregator/internal/edge/store"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ServeConfig says where Serve listens and what it connects to.
type ServeConfig struct {
	// DataDir holds a private Postgres, which runs unless DatabaseURL is set.
	DataDir     string
	DatabaseURL string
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
	if err := config.checkSampleFleet(); err != nil {
		return service.Mark(ErrBadInput, err)
	}
	var cluster *kube.Cluster
	if config.Kubeconfig != "" || config.InCluster {
		cluster, err = connect(config.Kubeconfig)
		if err != nil {
			return err
		}
	} else if config.PublishNodeResourceTopology {
		return service.Mark(ErrBadInput, errors.New("publishing NodeResourceTopology needs a cluster to watch"))
	}
	choices, err := config.Extender.checked(cluster)
	if err != nil {
		return service.Mark(ErrBadInput, fmt.Errorf("extender: %w", err))
	}
	a.service.Keeping.Chosen, err = config.History.checked()
	if err != nil {
		return service.Mark(ErrBadInput, err)
	}
	shapes, err := api.NewShapes(config.Shapes)
	if err != nil {
		return service.Mark(ErrBadInput, fmt.Errorf("shapes: %w", err))
	}
	door, err := config.Access.checked(cluster, a.log)
	if err != nil {
		return service.Mark(ErrBadInput, err)
	}
	door.Pages = config.Pages
	door.Pprof = config.Pprof
	a.service.Quota = model.Quota{Holds: cmp.Or(config.Access.MaxHolds, 1000), Pods: cmp.Or(config.Access.MaxHeldPods, 10_000)}
	folder := &configdir.Folder{Path: config.ConfigDir, Service: a.service, Log: a.log}
	if err := folder.Check(); config.ConfigDir != "" && err != nil {
		return service.Mark(ErrBadInput, fmt.Errorf("config folder: %w", err))
	}
	httpListener, err := a.listen("HTTP", config.HTTPAddress, door)
	if err != nil {
		return err
	}
	defer httpListener.Close()
	grpcListener, err := a.listen("gRPC", config.GRPCAddress, door)
	if err != nil {
		return err
	}
	defer grpcListener.Close()

	var samples *sampler
	if config.SampleFleet != nil {
		samples = &sampler{a, *config.SampleFleet, map[string]int64{}}
		config.DataDir, err = os.MkdirTemp("", "headroom-sample-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(config.DataDir)
	}
	err = a.withStore(ctx, config, func(ctx context.Context, db *store.Store) error {
		if samples != nil {
			if err := samples.fill(ctx, db); err != nil {
				return fmt.Errorf("make the sample fleet: %w", err)
			}
		}
		err := a.service.Restore(ctx, db, a.log)
		if errors.Is(err, service.ErrInvalid) {
			return service.Mark(ErrBadInput, err)
		}
		if err != nil {
			return err
		}
		var watching sync.WaitGroup
		defer watching.Wait()
		// The calls that drain still need the work behind them.
		behind, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		if config.ConfigDir != "" {
			if err := folder.Sync(ctx); err != nil {
				return fmt.Errorf("config folder: %w", err)
			}
			watching.Go(func() { folder.Watch(behind) })
		}
		if cluster != nil {
			watch := cluster.Watch(a.service, a.log)
			watching.Go(func() { watch(behind) })
		}
		var duties []func(context.Context)
		if config.PublishNodeResourceTopology {
			duties = append(duties, func(ctx context.Context) { cluster.Publish(ctx, a.service, a.log) })
		}
		watching.Go(func() { a.service.Run(behind, a.log, duties...) })
		if samples != nil {
			keep, err := samples.start(behind)
			if err != nil {
				return fmt.Errorf("make the sample fleet: %w", err)
			}
			watching.Go(keep)
		}
		if config.Ready != nil {
			config.Ready(httpListener.Addr().String(), grpcListener.Addr().String())
		}
		door.Sessions = access.NewSessions(door.Guard, db)
		watching.Go(func() { door.Sessions.Run(behind) })
		server := api.NewServer(a.service, extender.New(a.service, choices), door, a.log)
		watching.Go(func() { server.ComputeMetrics(behind, shapes) })
		return server.Serve(ctx, httpListener, grpcListener)
	})
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

func (a *Aggregator) listen(protocol, address string, door api.Config) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, service.Mark(ErrBadInput, fmt.Errorf("%s address: %q is not a HOST:PORT of this machine, such as 127.0.0.1:19411", protocol, address))
	}
	if err := checkExposure(protocol, resolved, door, a.log); err != nil {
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
	db, err := store.Open(ctx, url, a.log)
	if errors.Is(err, store.ErrBadURL) {
		return service.Mark(ErrBadInput, err)
	} else if err != nil {
		return err
	}
	defer db.Close()
	return serve(ctx, db)
}
