package aggregator

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/headroom/headroom/aggregator/internal/api"
	"github.com/headroom/headroom/aggregator/internal/configdir"
	"github.com/headroom/headroom/aggregator/internal/extender"
	"github.com/headroom/headroom/aggregator/internal/kube"
	"github.com/headroom/headroom/aggregator/internal/postgres"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/store"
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
	History                     HistoryConfig
	// ConfigDir is a folder whose classes and pools are kept applied.
	ConfigDir string
	// Shapes have up to 32 pods in all, each with a name of its own, whose room is exported as metrics. Of a gang, its workers count.
	Shapes []*headroomv1.PlacementRequest
	// Ready, if set, is called with the bound addresses once the stored fleet is loaded.
	Ready func(httpAddress, grpcAddress string)
}

// Serve takes exporters' reports and answers over gRPC and REST until ctx
// ends, which is no error. It leaves nothing running. Call it at most once.
func (a *Aggregator) Serve(ctx context.Context, config ServeConfig) (err error) {
	var cluster *kube.Cluster
	if config.Kubeconfig != "" || config.InCluster {
		if cluster, err = connect(config.Kubeconfig); err != nil {
			return err
		}
	} else if config.PublishNodeResourceTopology {
		return service.Mark(ErrBadInput, errors.New("publishing NodeResourceTopology needs a cluster to watch"))
	}
	choices, err := config.Extender.checked(cluster)
	if err != nil {
		return service.Mark(ErrBadInput, fmt.Errorf("extender: %w", err))
	}
	if err := config.History.apply(&a.service.Keeping); err != nil {
		return service.Mark(ErrBadInput, err)
	}
	shapes, err := api.NewShapes(config.Shapes)
	if err != nil {
		return service.Mark(ErrBadInput, fmt.Errorf("shapes: %w", err))
	}
	folder := &configdir.Folder{Path: config.ConfigDir, Service: a.service, Log: a.log}
	if err := folder.Check(); config.ConfigDir != "" && err != nil {
		return service.Mark(ErrBadInput, fmt.Errorf("config folder: %w", err))
	}
	httpListener, err := listen("HTTP", config.HTTPAddress)
	if err != nil {
		return err
	}
	defer httpListener.Close()
	grpcListener, err := listen("gRPC", config.GRPCAddress)
	if err != nil {
		return err
	}
	defer grpcListener.Close()

	err = a.withStore(ctx, config, func(ctx context.Context) error {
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
		if config.Ready != nil {
			config.Ready(httpListener.Addr().String(), grpcListener.Addr().String())
		}
		server := api.NewServer(a.service, extender.New(a.service, choices), a.log)
		watching.Go(func() { server.ComputeMetrics(behind, shapes) })
		return server.Serve(ctx, httpListener, grpcListener)
	})
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

func listen(protocol, address string) (net.Listener, error) {
	if _, err := net.ResolveTCPAddr("tcp", address); err != nil || address == "" {
		return nil, service.Mark(ErrBadInput, fmt.Errorf("%s address: %q is not a HOST:PORT of this machine, such as 127.0.0.1:19411", protocol, address))
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s address: %w", protocol, err)
	}
	return listener, nil
}

// withStore calls serve with the stored fleet restored, and with a context
// that also ends if the private Postgres does.
func (a *Aggregator) withStore(ctx context.Context, config ServeConfig, serve func(context.Context) error) (err error) {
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
	if err := a.service.Restore(ctx, db, a.log); err != nil {
		return err
	}
	return serve(ctx)
}
