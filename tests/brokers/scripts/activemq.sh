# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # shares its variables with `broker`, which sources it
#
# ActiveMQ Classic, with STOMP on `port` and `tls_port`, and OpenWire (JMS) on `openwire_port`.
#   ACTIVEMQ_RESTRICTED=true   leave out the plugin that reports a queue's depth, forbid sending to
#                              guarded.NAME.delayed and guarded.NAME.dead, and refuse to hold more
#                              than 100 KiB in memory for small.dead
#   ACTIVEMQ_SMALL_STORE=true  hold up producers once the store has 12 MB, and free its space within
#                              seconds; not together with ACTIVEMQ_RESTRICTED
#   ACTIVEMQ_PRIORITIZED=true  deliver by priority; not together with ACTIVEMQ_RESTRICTED
#   ACTIVEMQ_MAX_FRAME_SIZE=N  refuse a frame of more than N bytes on `port`

ready_line='Apache ActiveMQ .* started'
extra_ports=(openwire_port)

authorization() {
  local all='read="users" write="users" admin="users"'
  cat <<CONF
<authorizationPlugin><map><authorizationMap><authorizationEntries>
  <authorizationEntry topic=">" $all/>
  <authorizationEntry queue="*" $all/>
  <authorizationEntry queue="*.*" $all/>
  <authorizationEntry queue="guarded.*.isolated" $all/>
  <authorizationEntry queue="guarded.>" read="users" write="nobody" admin="users"/>
</authorizationEntries></authorizationMap></map></authorizationPlugin>
CONF
}

quota() {
  cat <<'CONF'
<destinationPolicy><policyMap><policyEntries>
  <policyEntry queue="small.dead" memoryLimit="100 kb" producerFlowControl="true"/>
</policyEntries></policyMap></destinationPolicy>
<systemUsage><systemUsage sendFailIfNoSpace="true"/></systemUsage>
CONF
}

prioritized() {
  cat <<'CONF'
<destinationPolicy><policyMap><policyEntries>
  <policyEntry queue=">" prioritizedMessages="true"/>
</policyEntries></policyMap></destinationPolicy>
CONF
}

# Space comes back a journal file at a time, so the files must be much smaller than the limit.
small_store() {
  cat <<CONF
<persistenceAdapter>
  <kahaDB directory="$dir/data/kahadb" journalMaxFileLength="1mb" cleanupInterval="1000"
          checkpointInterval="1000"/>
</persistenceAdapter>
<systemUsage><systemUsage>
  <storeUsage><storeUsage limit="12mb"/></storeUsage>
</systemUsage></systemUsage>
CONF
}

configure() {
  local plugin='<statisticsBrokerPlugin/>'
  local limits=
  local stomp_options=${ACTIVEMQ_MAX_FRAME_SIZE:+?wireFormat.maxFrameSize=$ACTIVEMQ_MAX_FRAME_SIZE}
  if [[ ${ACTIVEMQ_RESTRICTED-} == true ]]; then
    plugin=$(authorization)
    limits=$(quota)
  fi
  if [[ ${ACTIVEMQ_SMALL_STORE-} == true ]]; then
    [[ -z $limits ]] || fail "ACTIVEMQ_SMALL_STORE and ACTIVEMQ_RESTRICTED exclude each other"
    limits=$(small_store)
  fi
  if [[ ${ACTIVEMQ_PRIORITIZED-} == true ]]; then
    limits=$(prioritized)$limits
  fi
  mkdir -p conf data lib tmp
  # Statistics are map messages, which STOMP carries only with these two on the class path.
  ln -s /usr/share/java/{xstream,jettison}.jar lib/
  openssl pkcs12 -export -in server.pem -inkey server.key -out server.p12 -passout pass:keystore
  cat >conf/log4j.properties <<'CONF'
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ABSOLUTE} %-5p %m%n
CONF
  cat >conf/activemq.xml <<CONF
<beans xmlns="http://www.springframework.org/schema/beans"
       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="
         http://www.springframework.org/schema/beans
         http://www.springframework.org/schema/beans/spring-beans-2.0.xsd
         http://activemq.apache.org/schema/core
         http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="millrace" useJmx="false"
          dataDirectory="$dir/data">
    $limits
    <plugins>
      $plugin
      <simpleAuthenticationPlugin>
        <users>
          <authenticationUser username="$user" password="$password" groups="users"/>
          <authenticationUser username="awkward" password=":\\n@ /$password" groups="users"/>
        </users>
      </simpleAuthenticationPlugin>
    </plugins>
    <sslContext>
      <sslContext keyStore="file:$dir/server.p12" keyStoreType="PKCS12" keyStorePassword="keystore"/>
    </sslContext>
    <transportConnectors>
      <transportConnector name="openwire" uri="tcp://127.0.0.1:$openwire_port"/>
      <transportConnector name="stomp" uri="stomp://127.0.0.1:$port$stomp_options"/>
      <transportConnector name="stomp+ssl" uri="stomp+ssl://127.0.0.1:$tls_port"/>
    </transportConnectors>
  </broker>
</beans>
CONF
}

run_server() {
  launch server java -Xmx512m -XX:+UseSerialGC -XX:-UsePerfData -Djava.net.preferIPv4Stack=true \
    -Djava.io.tmpdir="$dir/tmp" -Dlog4j.configuration="file:$dir/conf/log4j.properties" \
    -Dactivemq.home=/usr/share/activemq -Dactivemq.base="$dir" \
    -jar /usr/share/activemq/bin/activemq.jar start "xbean:file:$dir/conf/activemq.xml"
}

control() { fail "ctl is for RabbitMQ"; }
