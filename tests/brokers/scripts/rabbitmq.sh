# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # shares its variables with `broker`, which sources it
#
# RabbitMQ, with AMQP 0-9-1 on `port` and `tls_port`.
#   RABBITMQ_PREFIX   a conda environment to take the server from, in place of Debian's package
#   RABBITMQ_CONFIG   further lines for rabbitmq.conf

# From the banner. The logger has such a line too, but drops lines when a recovery floods it.
ready_line='completed with [0-9]* plugins'
extra_ports=(epmd_port node_port ctl_port)

configure() {
  echo "prefix=$(printf %q "${RABBITMQ_PREFIX-}")" >>settings
  echo '[].' >enabled_plugins
  cat >rabbitmq.conf <<CONF
listeners.tcp.1 = 127.0.0.1:$port
listeners.ssl.1 = 127.0.0.1:$tls_port
ssl_options.cacertfile = $dir/ca.pem
ssl_options.certfile = $dir/server.pem
ssl_options.keyfile = $dir/server.key
ssl_options.verify = verify_none
default_user = $user
default_pass = $password
${RABBITMQ_CONFIG-}
CONF
}

# Points the server and its tools at this directory and away from the system's own installation.
enter_node() {
  # The commands in /usr/sbin switch to the rabbitmq user; the ones that they wrap do not.
  programs=/usr/lib/rabbitmq/bin
  if [[ $prefix ]]; then
    programs=$prefix/lib/rabbitmq/sbin
    PATH=$prefix/bin:$PATH
  fi
  export HOME=$dir LANG=C.UTF-8
  export ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$epmd_port
  # Erlang's schedulers spin when idle unless told not to, which starves the tests.
  export ERL_AFLAGS='-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}
                     +sbwt none +sbwtdcpu none +sbwtdio none'
  export RABBITMQ_SCHEDULER_BIND_TYPE=u
  export RABBITMQ_NODENAME=millrace$port@localhost RABBITMQ_DIST_PORT=$node_port
  export RABBITMQ_CTL_DIST_PORT_MIN=$ctl_port RABBITMQ_CTL_DIST_PORT_MAX=$ctl_port
  export RABBITMQ_CONFIG_FILE=$dir/rabbitmq.conf RABBITMQ_CONFIG_FILES=$dir/conf.d
  export RABBITMQ_CONF_ENV_FILE=$dir/rabbitmq-env.conf
  export RABBITMQ_ADVANCED_CONFIG_FILE=$dir/advanced.config
  export RABBITMQ_ENABLED_PLUGINS_FILE=$dir/enabled_plugins
  export RABBITMQ_MNESIA_BASE=$dir/data RABBITMQ_LOG_BASE=$dir RABBITMQ_LOGS=-
}

run_server() {
  enter_node
  launch epmd epmd -address 127.0.0.1 -port "$epmd_port"
  within 30 epmd -names &>/dev/null || fail "epmd did not start; its output is in $dir/log"
  # Given its name from the start, the node neither launches an epmd nor tries its port on every
  # interface. Told that systemd runs it, the start script becomes the server instead of forking.
  export RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="-sname $RABBITMQ_NODENAME
    -kernel inet_dist_listen_min $node_port inet_dist_listen_max $node_port"
  launch server env RUNNING_UNDER_SYSTEMD=true "$programs/rabbitmq-server"
}

control() {
  enter_node
  exec "$programs/rabbitmqctl" --quiet "$@"
}
