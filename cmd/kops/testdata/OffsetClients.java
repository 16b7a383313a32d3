import java.lang.reflect.Method;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.connect.mirror.Checkpoint;

/** Kafka's own clients, doing what its command-line tools cannot. */
public class OffsetClients {
    public static void main(String[] args) throws Exception {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", args[1]);
        if (args[0].equals("assign")) {
            assign(settings, args[2], args[3]);
        } else {
            checkpoint(settings, args[2], Arrays.copyOfRange(args, 3, args.length));
        }
    }

    /** Reads partition 0 with the default automatic commits, and never joins the group. */
    static void assign(Properties settings, String group, String topic) {
        settings.put("group.id", group);
        settings.put("auto.offset.reset", "earliest");
        var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        consumer.assign(List.of(new TopicPartition(topic, 0)));
        while (true) {
            consumer.poll(Duration.ofMillis(100));
        }
    }

    /** Writes checkpoints given as GROUP,TOPIC,PARTITION,UPSTREAM,DOWNSTREAM,METADATA,SECONDS_AGO. */
    static void checkpoint(Properties settings, String topic, String[] entries) throws Exception {
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            for (String entry : entries) {
                String[] f = entry.split(",");
                var partition = new TopicPartition(f[1], Integer.parseInt(f[2]));
                var checkpoint = new Checkpoint(f[0], partition, Long.parseLong(f[3]), Long.parseLong(f[4]), f[5]);
                long time = System.currentTimeMillis() - 1000 * Long.parseLong(f[6]);
                producer.send(new ProducerRecord<>(topic, 0, time, serialise(checkpoint, "recordKey"), serialise(checkpoint, "recordValue"))).get();
            }
        }
    }

    /** MirrorMaker's serialisers are private to its package. */
    static byte[] serialise(Checkpoint checkpoint, String name) throws Exception {
        Method method = Checkpoint.class.getDeclaredMethod(name);
        method.setAccessible(true);
        return (byte[]) method.invoke(checkpoint);
    }
}
