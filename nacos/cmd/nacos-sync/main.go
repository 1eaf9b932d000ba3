// Command nacos-sync keeps a folder of policy files in step with configs in Nacos, for the
// --config.file of the controller or the agent program.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"

	"github.com/flyball/flyball/nacos"
)

type flags struct {
	servers              []constant.ServerConfig
	client               constant.ClientConfig
	source               nacos.Config
	folder, passwordFile string
}

func main() {
	var f flags
	flag.Func("nacos.url", "A server, such as http://nacos:8848. Its gRPC port is 1000 higher. May be repeated.", f.addServer)
	flag.StringVar(&f.client.NamespaceId, "nacos.namespace", "", "The id of the namespace. The default is the public one.")
	flag.StringVar(&f.source.Group, "nacos.group", constant.DEFAULT_GROUP, "The group of the configs.")
	flag.Func("nacos.data-id", "A config that is a policy file. May be repeated.", func(id string) error {
		f.source.DataIDs = append(f.source.DataIDs, id)
		return nil
	})
	flag.StringVar(&f.client.Username, "nacos.user", "", "The user to log in as.")
	flag.StringVar(&f.passwordFile, "nacos.password-file", "", "A file that holds the user's password.")
	flag.StringVar(&f.folder, "folder", "", "Where to write the files.")
	flag.Parse()
	if len(f.servers) == 0 || len(f.source.DataIDs) == 0 || f.folder == "" || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "nacos-sync: give --nacos.url, --nacos.data-id and --folder, and no other argument; see --help")
		os.Exit(2)
	}
	if err := f.run(); err != nil {
		fmt.Fprintln(os.Stderr, "nacos-sync:", err)
		os.Exit(1)
	}
}

func (f *flags) addServer(text string) error {
	const wanted = "must be an http or https URL with a port, such as http://nacos:8848"
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New(wanted)
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil {
		return errors.New(wanted)
	}
	host := strings.TrimSuffix(u.Host, ":"+u.Port()) // an IPv6 address keeps its brackets
	f.servers = append(f.servers, constant.ServerConfig{Scheme: u.Scheme, IpAddr: host, Port: port, ContextPath: cmp.Or(strings.TrimSuffix(u.Path, "/"), "/nacos")})
	if u.Scheme == "https" {
		f.client.TLSCfg = constant.TLSConfig{Appointed: true, Enable: true}
	}
	return nil
}

func (f *flags) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := openFolder(f.folder, f.source.DataIDs)
	if err != nil {
		return err
	}
	client, err := f.connect()
	if err != nil {
		return err
	}
	defer client.CloseClient()
	f.source.Client = client
	source, err := nacos.Follow(ctx, f.source)
	if err != nil {
		return err
	}
	defer source.Close()
	slog.Info("following Nacos", "folder", f.folder)
	for {
		select {
		case <-source.Changed():
			if err := dir.write(source.Files()); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func (f *flags) connect() (config_client.IConfigClient, error) {
	if f.passwordFile != "" {
		password, err := os.ReadFile(f.passwordFile)
		if err != nil {
			return nil, err
		}
		f.client.Password = strings.TrimRight(string(password), "\r\n")
	}
	// The SDK must have somewhere to write. Readers of the folder skip a name that starts with a dot.
	f.client.CacheDir = filepath.Join(f.folder, ".nacos")
	// At its default level it logs the configs, whose exceptions' keys may be secrets.
	f.client.LogDir, f.client.LogLevel = f.client.CacheDir, "warn"
	f.client.DisableUseSnapShot = true // the folder is the snapshot, and the SDK's would hide an outage
	return clients.NewConfigClient(vo.NacosClientParam{ClientConfig: &f.client, ServerConfigs: f.servers})
}
