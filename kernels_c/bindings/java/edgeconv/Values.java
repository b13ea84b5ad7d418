package edgeconv;

import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;

/** Copies between a tensor's bytes and Java's buffers, arrays and boxed numbers. */
final class Values {
  private Values() {}

  /** A boxed number as an array of one; anything else as it is. */
  static Object unbox(Object value) {
    if (value instanceof Float) return new float[] {(Float) value};
    if (value instanceof Double) return new double[] {(Double) value};
    if (value instanceof Integer) return new int[] {(Integer) value};
    if (value instanceof Long) return new long[] {(Long) value};
    if (value instanceof Short) return new short[] {(Short) value};
    if (value instanceof Byte) return new byte[] {(Byte) value};
    return value instanceof Boolean ? new boolean[] {(Boolean) value} : value;
  }

  static Class<?> elementType(Object value) {
    if (value instanceof ByteBuffer) return byte.class;
    if (value instanceof FloatBuffer) return float.class;
    if (value instanceof IntBuffer) return int.class;
    if (value instanceof LongBuffer) return long.class;
    if (value instanceof ShortBuffer) return short.class;
    Class<?> type = value.getClass();
    while (type.isArray()) type = type.getComponentType();
    return type;
  }

  static int[] shapeOf(Object array) {
    int[] shape = {};
    for (Class<?> type = array.getClass(); type.isArray(); type = type.getComponentType()) {
      shape = Arrays.copyOf(shape, shape.length + 1);
      shape[shape.length - 1] = array == null ? 0 : Array.getLength(array);
      array = shape[shape.length - 1] > 0 ? Array.get(array, 0) : null;
    }
    return shape;
  }

  /** Reads a whole buffer, wherever its position is, and leaves that unchanged. */
  static void writeBuffer(Buffer source, ByteBuffer tensor) {
    if (source instanceof ByteBuffer) {
      tensor.put(whole(((ByteBuffer) source).duplicate()));
    } else if (source instanceof FloatBuffer) {
      tensor.asFloatBuffer().put(whole(((FloatBuffer) source).duplicate()));
    } else if (source instanceof IntBuffer) {
      tensor.asIntBuffer().put(whole(((IntBuffer) source).duplicate()));
    } else if (source instanceof LongBuffer) {
      tensor.asLongBuffer().put(whole(((LongBuffer) source).duplicate()));
    } else {
      tensor.asShortBuffer().put(whole(((ShortBuffer) source).duplicate()));
    }
  }

  private static <B extends Buffer> B whole(B buffer) {
    buffer.clear();
    return buffer;
  }

  /** Writes at the target's position, and advances it. */
  static void readBuffer(ByteBuffer tensor, Buffer target) {
    if (target instanceof ByteBuffer) ((ByteBuffer) target).put(tensor);
    else if (target instanceof FloatBuffer) ((FloatBuffer) target).put(tensor.asFloatBuffer());
    else if (target instanceof IntBuffer) ((IntBuffer) target).put(tensor.asIntBuffer());
    else if (target instanceof LongBuffer) ((LongBuffer) target).put(tensor.asLongBuffer());
    else ((ShortBuffer) target).put(tensor.asShortBuffer());
  }

  /** Copies a nested array of the given shape, from `axis` on, to or from the tensor. */
  static void copyArray(Object array, int[] shape, int axis, ByteBuffer tensor, boolean toTensor) {
    if (array == null || Array.getLength(array) != shape[axis]) {
      throw new IllegalArgumentException("the array's rows differ in length");
    }
    if (array instanceof Object[]) {
      for (Object row : (Object[]) array) copyArray(row, shape, axis + 1, tensor, toTensor);
    } else if (toTensor) {
      writeRow(array, tensor);
    } else {
      readRow(tensor, array);
    }
  }

  private static void writeRow(Object row, ByteBuffer to) {
    if (row instanceof byte[]) to.put((byte[]) row);
    else if (row instanceof float[]) for (float x : (float[]) row) to.putFloat(x);
    else if (row instanceof double[]) for (double x : (double[]) row) to.putDouble(x);
    else if (row instanceof int[]) for (int x : (int[]) row) to.putInt(x);
    else if (row instanceof long[]) for (long x : (long[]) row) to.putLong(x);
    else if (row instanceof short[]) for (short x : (short[]) row) to.putShort(x);
    else for (boolean x : (boolean[]) row) to.put((byte) (x ? 1 : 0));
  }

  private static void readRow(ByteBuffer from, Object row) {
    for (int i = 0, count = Array.getLength(row); i < count; i++) {
      if (row instanceof float[]) ((float[]) row)[i] = from.getFloat();
      else if (row instanceof byte[]) ((byte[]) row)[i] = from.get();
      else if (row instanceof double[]) ((double[]) row)[i] = from.getDouble();
      else if (row instanceof int[]) ((int[]) row)[i] = from.getInt();
      else if (row instanceof long[]) ((long[]) row)[i] = from.getLong();
      else if (row instanceof short[]) ((short[]) row)[i] = from.getShort();
      else ((boolean[]) row)[i] = from.get() != 0;
    }
  }
}
