import java.util.Arrays;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * The Java side of the JMS tests: JmsClient PORT USER PASSWORD QUEUE ACTION [COUNT].
 *
 * <pre>
 * numbers   sends the texts "nap 0" and up, COUNT in all, at an even pace and across restarts
 * carried   sends a text, the same compressed, and bytes, each with properties
 * foreign   sends a map, an object and a stream, with a text after each
 * grouped   sends "a 0", "b 0", "a 1" and so on, COUNT to each group, at JMS priority 7; b's have
 *           the property millrace_key too
 * controls  takes COUNT messages and prints each one's group and priority
 * describe  takes COUNT messages and prints each one's kind and contents
 * </pre>
 */
public final class JmsClient {
  private static final String AWKWARD_TEXT = "h\u00e9llo \0 \ud83d\ude00";

  private final Session session;
  private final Queue queue;
  private final MessageProducer producer;

  private JmsClient(Connection connection, String queueName) throws JMSException {
    session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    queue = session.createQueue(queueName);
    producer = session.createProducer(queue);
    connection.start();
  }

  public static void main(String[] arguments) throws Exception {
    String address = "failover:(tcp://127.0.0.1:" + arguments[0] + ")?maxReconnectDelay=200";
    var factory = new ActiveMQConnectionFactory(arguments[1], arguments[2], address);
    Connection plain = factory.createConnection();
    factory.setUseCompression(true);
    Connection compressing = factory.createConnection();
    try {
      var client = new JmsClient(plain, arguments[3]);
      switch (arguments[4]) {
        case "numbers" -> client.sendNumbers(Integer.parseInt(arguments[5]));
        case "carried" -> {
          client.sendText();
          new JmsClient(compressing, arguments[3]).sendText();
          client.sendBytes();
        }
        case "foreign" -> client.sendForeignKinds();
        case "grouped" -> client.sendGroups(Integer.parseInt(arguments[5]));
        case "controls" -> client.printControls(Integer.parseInt(arguments[5]));
        case "describe" -> client.describe(Integer.parseInt(arguments[5]));
        default -> throw new IllegalArgumentException(arguments[4]);
      }
    } finally {
      plain.close();
      compressing.close();
    }
  }

  private void sendNumbers(int count) throws Exception {
    for (int number = 0; number < count; number++) {
      producer.send(session.createTextMessage("nap " + number));
      Thread.sleep(1);
    }
  }

  private void sendGroups(int count) throws JMSException {
    producer.setPriority(7);
    for (int number = 0; number < count; number++) {
      for (String group : new String[] {"a", "b"}) {
        Message message = session.createTextMessage(group + " " + number);
        message.setStringProperty("JMSXGroupID", group);
        if (group.equals("b")) {
          message.setStringProperty("millrace_key", group);
        }
        producer.send(message);
      }
    }
  }

  private void printControls(int count) throws JMSException {
    MessageConsumer consumer = session.createConsumer(queue);
    for (int taken = 0; taken < count; taken++) {
      Message message = consumer.receive(30_000);
      System.out.println(message.getStringProperty("JMSXGroupID") + " " + message.getJMSPriority());
    }
  }

  private void sendText() throws JMSException {
    sendWithProperties(session.createTextMessage(AWKWARD_TEXT));
  }

  private void sendBytes() throws JMSException {
    BytesMessage bytes = session.createBytesMessage();
    bytes.writeBytes(new byte[] {0, (byte) 0xC0, (byte) 0x80, '\n'});
    sendWithProperties(bytes);
  }

  private void sendWithProperties(Message message) throws JMSException {
    message.setJMSCorrelationID("order-1");
    message.setJMSType("invoice");
    message.setJMSReplyTo(session.createQueue("replies"));
    message.setIntProperty("count", 7);
    // Nothing beyond U+FFFF, which ActiveMQ spoils in a property even between Java clients.
    message.setStringProperty("note", "a:b\\c\n\u20ac\r");
    message.setStringProperty("trace", "t".repeat(20_000));
    producer.send(message);
  }

  private void sendForeignKinds() throws JMSException {
    MapMessage map = session.createMapMessage();
    map.setInt("answer", 42);
    StreamMessage stream = session.createStreamMessage();
    stream.writeLong(43);
    for (Message message : new Message[] {map, session.createObjectMessage("44"), stream}) {
      producer.send(message);
      producer.send(session.createTextMessage("neighbour"));
    }
  }

  private void describe(int count) throws JMSException {
    MessageConsumer consumer = session.createConsumer(queue);
    for (int taken = 0; taken < count; taken++) {
      System.out.println(description(consumer.receive(30_000)));
    }
  }

  private static String description(Message message) throws JMSException {
    if (message instanceof TextMessage text) {
      return "text " + (AWKWARD_TEXT.equals(text.getText()) ? "intact" : text.getText());
    } else if (message instanceof BytesMessage bytes) {
      byte[] body = new byte[(int) bytes.getBodyLength()];
      bytes.readBytes(body);
      return "bytes " + Arrays.toString(body);
    } else if (message instanceof MapMessage map) {
      return "map " + map.getInt("answer");
    } else if (message instanceof StreamMessage stream) {
      return "stream " + stream.readLong();
    } else if (message instanceof ObjectMessage object) {
      return "object " + object.getObject();
    }
    return "nothing";
  }
}
