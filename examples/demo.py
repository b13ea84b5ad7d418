"""Convert the digits network to float and to int8, and compare the two on held-out images."""

import statistics
import time
from pathlib import Path

from train_digits import MODEL, Array, load_split

import edgeconv
from edgeconv.interpreter import Interpreter

OUTPUT = Path("build", "demo")


def evaluate(model: bytes, images: Array, labels: Array) -> tuple[float, float]:
    """Return the accuracy, and the median seconds that an invoke takes."""
    interpreter = Interpreter(model_content=model)
    interpreter.allocate_tensors()
    image_index = interpreter.get_input_details()[0]["index"]
    scores_index = interpreter.get_output_details()[0]["index"]
    correct, seconds = 0, []
    for image, label in zip(images, labels, strict=True):
        interpreter.set_tensor(image_index, image[None])
        start = time.perf_counter()
        interpreter.invoke()
        seconds.append(time.perf_counter() - start)
        correct += int(interpreter.get_tensor(scores_index).argmax() == label)
    return correct / len(labels), statistics.median(seconds)


def main() -> None:
    train_images, _, images, labels = load_split()
    calibration = [{"image": image[None]} for image in train_images[:200]]
    models = {
        "float32": edgeconv.convert(MODEL),
        "int8": edgeconv.convert(MODEL, quantize="int8", calibration=calibration),
    }
    OUTPUT.mkdir(parents=True, exist_ok=True)
    print(f"\n{MODEL.name} on {len(labels)} held-out digits (UCI; E. Alpaydin and C. Kaynak)\n")
    print(f"{'':8}{'accuracy':>10}{'size':>11}{'latency':>11}  file")
    for name, model in models.items():
        path = OUTPUT / f"digits_{name}.tflite"
        path.write_bytes(model)
        accuracy, seconds = evaluate(model, images, labels)
        print(f"{name:8}{accuracy:10.1%}{len(model) / 1e3:8.1f} kB{seconds * 1e6:8.1f} us  {path}")


if __name__ == "__main__":
    main()
