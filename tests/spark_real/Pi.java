import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** Integrates a quarter circle in two tasks. Given the argument "forever", the tasks never end. */
public class Pi {
    private static final int STRIPS = 100_000;

    public static void main(String[] args) {
        boolean forever = List.of(args).contains("forever");
        try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
            double area = spark.parallelize(List.of(0, 1), 2)
                .map(first -> everyOtherStrip(first, forever))
                .reduce(Double::sum);
            System.out.println("Pi is roughly " + 4 * area);
        }
    }

    private static double everyOtherStrip(int first, boolean forever) throws InterruptedException {
        if (forever) {
            System.out.println("This task never ends");
            Thread.sleep(Long.MAX_VALUE);
        }
        double area = 0;
        for (int strip = first; strip < STRIPS; strip += 2) {
            double x = (strip + 0.5) / STRIPS;
            area += Math.sqrt(1 - x * x) / STRIPS;
        }
        return area;
    }
}
