// RUN: iree-opt %s --canonicalize

func.func @f(%arg0: vector<2x1x1xindex>, %arg1: vector<2x1x2xindex>) -> vector<1x1x2xindex> {
  %0 = vector.insert_strided_slice %arg0, %arg1 offsets = [0, 0, 0], strides = [1, 1, 1] : vector<2x1x1xindex> into vector<2x1x2xindex>
  %1 = vector.extract_strided_slice %0 offsets = [1], sizes = [1], strides = [1] : vector<2x1x2xindex> to vector<1x1x2xindex>
  return %1 : vector<1x1x2xindex>
}
